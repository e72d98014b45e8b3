// A batch is the reads of one task, as a map:
//
//   name     The batch's name, which its calls take too.
//   signal   The POD5 shards that hold its reads. Unless the batch is `whole`, they hold others too.
//   index    The lists of its reads.
//   calls    BAM files of the first pass's calls of them, if there was one.

// A shard that `poremark-draw` wrote to that folder.
def shardBatch(folder, name) {
    return [name: name, signal: [folder.resolve("${name}.pod5")], index: [folder.resolve("${name}.tsv")], calls: [], whole: true]
}
