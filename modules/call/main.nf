include { BASECALL; BASECALL as BASECALL_ENDS; BASECALL as BASECALL_FIRST } from '../basecall'
include { shardBatch } from '../functions/batches'
include { basecallerMeta } from '../functions/channels'
include { contentsOf; optionalFile } from '../functions/inputs'
include { readJson } from '../functions/json'
include { CLASSIFY_ENDS } from './classify_ends'
include { DRAW_ENDS } from './draw_ends'

// One round of finding barcodes for the draw, by calling only the ends of reads.
workflow SEARCH_ENDS {
    take:
    plan
    earlier // from STATED_BARCODES, or from the round before
    basecallers // from MODELS

    main:
    kinds = earlier.branch { _meta, job ->
        to_search: job.to_search
        known: true
    }
    DRAW_ENDS(kinds.to_search.map { meta, job -> [meta, job.request, job.files, job.tables] })
    ends = DRAW_ENDS.out
        .join(kinds.to_search)
        .map { meta, folder, job ->
            def listing = readJson(folder.resolve('shards.json'))
            [meta, job + [to_search: listing.more_reads], listing.shards.collect { name -> shardBatch(folder, name) }]
        }
        .branch { meta, job, batches ->
            some: batches
            none: true
            return [meta, job]
        }
    first = basecallers.combine(plan).filter { meta, _caller, _model, p -> meta.basecaller == p.first_basecaller }
    BASECALL_ENDS(ends.some.combine(first).map { meta, _job, batches, basecaller, caller, model, _p -> [meta + basecaller, caller, model, batches] })
    called = BASECALL_ENDS.out.map { meta, calls, _speeds -> [meta.subMap('sample', 'stage'), calls] }.join(ends.some)
    CLASSIFY_ENDS(called.map { meta, calls, job, _batches -> [meta, calls, job.source.kit, optionalFile(job.source.kit_file)] }, plan.map { p -> p.options.demux })
    jobs = CLASSIFY_ENDS.out.join(ends.some).map { meta, table, job, _batches -> [meta, job + [tables: job.tables + [table]]] }.mix(ends.none, kinds.known)

    emit:
    jobs // as `earlier`; those that were searched have one more table
}

// One basecaller calls the signal that must be demultiplexed, selected or split. Its calls are kept, never repeated.
workflow FIRST_PASS {
    take:
    plan
    drawn // [meta, batches] for each source
    basecallers // from MODELS

    main:
    kinds = drawn.combine(plan).branch { meta, batches, p ->
        called: batches && p.sources.find { source -> source.id == meta.sample }.called_first
        return [meta, batches]
        uncalled: true
        return [meta, batches, []]
    }
    first = basecallers.combine(plan).filter { meta, _caller, _model, p -> meta.basecaller == p.first_basecaller }
    BASECALL_FIRST(kinds.called.combine(first).map { source, batches, meta, caller, model, p -> [source + meta, caller + [moves: p.settings.train], model, batches] })
    sources = BASECALL_FIRST.out
        .map { meta, calls, speeds -> [meta.subMap('sample'), calls, speeds] }
        .join(kinds.called)
        .map { meta, calls, speeds, batches -> [meta, [batches, calls].transpose().collect { batch, bam -> batch + [calls: [bam]] }, speeds] }
        .mix(kinds.uncalled)

    emit:
    sources // [meta, batches with their calls if any, speed records]
}

// Every basecaller's calls of every sample's test reads: made now, kept from the first pass, or made elsewhere.
workflow CALL {
    take:
    plan
    samples // from SELECT
    basecallers // from MODELS and TRAIN

    main:
    pairs = samples
        .filter { _meta, found -> found.test }
        .combine(basecallers)
        .filter { _sample, found, _meta, caller, _model -> isTested(caller, found) }
        .combine(plan)
        .branch { sample, found, meta, caller, model, p ->
            called: found.speeds && meta.basecaller == p.first_basecaller
            return [sample + meta, found.test*.calls.flatten(), found.speeds]
            uncalled: true
            return [sample + meta, caller, model, caller.external?.duplex ? found.duplex : found.test]
        }
    BASECALL(pairs.uncalled)
    given = samples.combine(plan).flatMap { meta, found, p ->
        p.calls.findAll { set -> set.sample == meta.sample && isTested(set, found) }.collect { set ->
            [meta + basecallerMeta(set) + contentsOf([found.given[set.id]]), [found.given[set.id]], []]
        }
    }
    calls = BASECALL.out.mix(pairs.called, given)

    emit:
    calls // [meta, files or folders of calls, speed records]
}

// A trained model calls its own training reads, for another round of training.
workflow RECALL {
    take:
    jobs // `next_round` from TRAIN or RETRAIN

    main:
    BASECALL(jobs.map { meta, caller, folder, found -> [meta, caller, folder.resolve('model'), found.train] })
    recalled = jobs.join(BASECALL.out).map { meta, _caller, folder, found, calls, _speeds -> [meta, folder, found, calls] }

    emit:
    recalled // [meta, the model's folder, the sample's files, calls]
}

// A model fine-tuned in this run has seen all that its parent saw.
def isTested(caller, found) {
    return !found.untested.any { name, _cause -> name in [caller.name, caller.parent] }
}
