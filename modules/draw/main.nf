include { shardBatch } from '../functions/batches'
include { gatherParts } from '../functions/channels'
include { contentsOf; pathAt } from '../functions/inputs'
include { readJson } from '../functions/json'
include { CUT_CALLS } from './cut_calls'
include { DRAW_SIGNAL } from './draw_signal'
include { FIND_REGIONS } from './find_regions'
include { READ_BARCODES } from './read_barcodes'

// The tasks of the draw, with the barcodes that the user has stated for their reads.
workflow STATED_BARCODES {
    take:
    plan
    draws // from ESTIMATE

    main:
    kinds = plan
        .combine(draws)
        .flatMap { p, d -> d.tasks.collect { job -> [job, p.sources.find { source -> source.id == job.source }] } }
        .map { job, source -> [[sample: source.id, stage: job.request.name], job + [source: source, tables: [], to_search: job.by_read_ends]] }
        .branch { _meta, job ->
            stated: job.source.table
            other: true
        }
    READ_BARCODES(kinds.stated.map { _meta, job -> job.source }.unique().map { source -> [[sample: source.id] + contentsOf([pathAt(source.table)]), source.typed_barcodes, pathAt(source.table)] })
    jobs = kinds.stated
        .map { meta, job -> [meta.sample, meta, job] }
        .combine(READ_BARCODES.out.map { meta, table -> [meta.sample, table] }, by: 0)
        .map { _source, meta, job, table -> [meta, job + [tables: [table]]] }
        .mix(kinds.other)

    emit:
    jobs // [meta, a task of the draw with its `source`, its `tables` of barcodes, and whether there are more `to_search` for]
}

// Draws the reads that the questions need, and writes their signal once.
workflow DRAW {
    take:
    plan
    draws // from ESTIMATE
    jobs // from SEARCH_ENDS
    given // from GIVEN

    main:
    FIND_REGIONS(
        given.combine(plan).combine(draws).filter { meta, _sets, _p, d -> d.samples[meta.sample].regions }.map { meta, sets, p, d ->
            def sample = p.samples.find { one -> one.id == meta.sample }
            def calls = sets[sample.selecting.placing_calls] ?: sets.values().first()
            [meta + contentsOf([calls]), d.samples[meta.sample].regions, calls, pathAt(p.truths.find { truth -> truth.id == sample.truth }.reference)]
        }
    )
    regions = FIND_REGIONS.out.toList().map { all -> all.collectEntries { meta, folder -> [meta.sample, folder] } }

    DRAW_SIGNAL(
        jobs.combine(regions).combine(plan).map { meta, job, deep, p ->
            def lists = p.samples.findAll { sample -> sample.source == meta.sample && deep[sample.id] }.collect { sample -> deep[sample.id].resolve('reads.tsv') }
            [[sample: meta.sample, part: job.request.name, parts: job.request.parts], job.request, job.files, job.tables, lists]
        }
    )
    listed = gatherParts(DRAW_SIGNAL.out.shards).map { meta, folders ->
        [meta, folders.collectMany { folder -> readJson(folder.resolve('shards.json')).collect { entry -> entry + [folder: folder] } }]
    }
    sources = listed.map { meta, entries ->
        [meta, entries.collectMany { entry -> entry.shards.collect { name -> shardBatch(entry.folder, name) + [barcode: entry.barcode] } }.sort { batch -> batch.name }]
    }
    records = listed.map { meta, entries -> [meta, entries.collect { entry -> [barcode: entry.barcode, path: entry.folder.resolve(entry.record)] }] }
    results = DRAW_SIGNAL.out.counts

    emit:
    sources // [meta, batches], one batch for each shard, with its `barcode` if that is known yet
    records // [meta, list of [barcode, path]]: what was drawn from what
    regions // a value: by sample, the folder of its deep regions, if it has any
    results // [meta, folder]
}

// Cuts calls made elsewhere down to the drawn reads. A sample without signal has its reads drawn here.
workflow DRAW_CALLS {
    take:
    demultiplexed // from DEMULTIPLEX
    draws // from ESTIMATE
    regions // from DRAW

    main:
    kinds = demultiplexed
        .combine(regions)
        .map { meta, found, deep -> [meta, found + [regions: deep[meta.sample] ?: [], index: found.batches*.index.flatten()]] }
        .combine(draws)
        .branch { meta, found, d ->
            large: d.samples[meta.sample].calls && (!found.records || found.index && found.records.any { path -> readJson(path).method != 'all' })
            return [meta, found, d.samples[meta.sample].calls]
            small: true
            return [meta, found]
        }
    CUT_CALLS(
        kinds.large.map { meta, found, options ->
            def sets = found.given.values().toList()
            [meta + contentsOf(sets), options, sets, found.index, found.regions ? found.regions.resolve('reads.tsv') : []]
        }
    )
    samples = CUT_CALLS.out
        .map { meta, folder -> [meta.subMap('sample', 'sample_name'), folder] }
        .join(kinds.large)
        .map { meta, folder, found, _options ->
            def cut = readJson(folder.resolve('calls.json'))
            def given = found.given.keySet().withIndex().collectEntries { id, number -> [id, cut[number] ? folder.resolve(cut[number]) : found.given[id]] }
            [meta, found + [given: given] + (found.records ? [:] : [index: [folder.resolve('drawn.tsv')], records: [folder.resolve('drawn.json')]])]
        }
        .mix(kinds.small)

    emit:
    samples // as from DEMULTIPLEX, and with the `index` files of the sample's reads and its deep `regions`, if any
}
