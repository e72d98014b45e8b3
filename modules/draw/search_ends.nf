include { BASECALL } from '../basecall'
include { shardBatch } from '../functions/batches'
include { optionalFile } from '../functions/inputs'
include { readJson } from '../functions/json'
include { CLASSIFY_ENDS } from './classify_ends'
include { DRAW_ENDS } from './draw_ends'

// One round of finding barcodes by calling only the ends of reads.
workflow SEARCH_ENDS {
    take:
    plan
    jobs // [meta, a task of the draw with its `source` and the `tables` of barcodes so far]
    first // the first basecaller, as from MODELS

    main:
    DRAW_ENDS(jobs.map { meta, job -> [meta, job.request, job.files, job.tables] })
    ends = DRAW_ENDS.out
        .join(jobs)
        .map { meta, folder, job ->
            def listing = readJson(folder.resolve('shards.json'))
            [meta, job + [more_reads: listing.more_reads], listing.shards.collect { name -> shardBatch(folder, name) }]
        }
        .branch { meta, job, batches ->
            some: batches
            none: true
            return [meta, job]
        }
    BASECALL(ends.some.combine(first).map { meta, _job, batches, basecaller, caller, model -> [meta + basecaller, caller, model, batches] })
    called = BASECALL.out.map { meta, calls, _speeds -> [meta.subMap('sample', 'stage'), calls] }.join(ends.some)
    CLASSIFY_ENDS(called.map { meta, calls, job, _batches -> [meta, calls, job.source.kit, optionalFile(job.source.kit_file)] }, plan.map { p -> p.options.demux })
    searched = CLASSIFY_ENDS.out.join(ends.some).map { meta, table, job, _batches -> [meta, job + [tables: job.tables + [table]]] }.mix(ends.none)

    emit:
    searched // as `jobs`, with one more table, and with whether there are `more_reads` to search
}
