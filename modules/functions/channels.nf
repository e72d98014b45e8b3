// Every item on a channel is a list that starts with `meta`, a map that says what the item is about.
// It has those of these keys that apply, and nothing else, since a task is run again whenever its `meta` changes.
//
//   sample, sample_name          The sample's ID, which is safe as a folder's name, and its name as the user typed it.
//                                Signal that is not yet divided among samples has its source's ID as `sample`.
//   basecaller, basecaller_name  The same for a basecaller, a set of calls made elsewhere, or a model being trained.
//   trained                      True for a model that this run trained.
//   truth                        The ID of a genome that samples may share.
//   stage                        What made an assembly: `consensus`, a polisher, or the label of one of the user's own.
//                                In the draw, the name of one of a source's drawing tasks.
//                                For calls of the ends of reads, the task of the draw that they belong to.
//                                In a later round of training, its name.
//   round                        The number of a round of training, if there may be more than one.
//   part, parts                  The name of one of the tasks that a job is scattered into, and their number.
//   contents                     A stamp of an input folder's files, since `-resume` looks only at the folder's date.

def sampleMeta(sample) {
    return [sample: sample.id, sample_name: sample.name]
}

def basecallerMeta(basecaller) {
    return [basecaller: basecaller.id, basecaller_name: basecaller.name]
}

// Each item, followed by the named files of its sample. `samples` is a channel of [meta, map of files].
def withSampleFiles(items, samples, names) {
    return items
        .map { item -> [item[0].sample, item] }
        .combine(samples.map { meta, found -> [meta.sample, found] }, by: 0)
        .map { _sample, item, found -> item + names.collect { name -> found[name] } }
}

// One item for each job, as soon as all its parts are there: [meta, a list for each other element, in the parts' order].
// A job with a failed part is dropped whole.
def gatherParts(parts) {
    return parts
        .map { item -> [groupKey(item[0].findAll { key, _value -> !(key in ['part', 'parts']) }, item[0].parts), item] }
        .groupTuple()
        .filter { job, items -> items.size() == job.groupSize }
        .map { job, items -> [job.groupTarget] + items.toSorted { item -> item[0].part }*.tail().transpose() }
}
