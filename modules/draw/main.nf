include { gatherParts } from '../functions/channels'
include { signalFiles } from '../functions/inputs'
include { packFiles; shardsOf } from '../functions/shards'
include { SHARD } from './shard'

workflow DRAW {
    take:
    plan

    main:
    SHARD(
        plan.flatMap { p ->
            p.sources.collectMany { source ->
                def groups = packFiles(signalFiles(source.signal, source.folder), 10 * p.settings.shard_size, 1000)
                groups.withIndex().collect { paths, number -> [[sample: source.id, part: String.format('shard_%04d', number), parts: groups.size()], paths, p.settings.shard_size] }
            }
        }
    )
    sources = gatherParts(SHARD.out).map { meta, paths -> [meta, shardsOf(paths)] }

    emit:
    sources // [meta, batches], where a batch is [name, signal: POD5 files, index: their lists of reads, calls: BAM files]
}
