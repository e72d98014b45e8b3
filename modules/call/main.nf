include { BASECALL; BASECALL as BASECALL_FIRST } from '../basecall'
include { basecallerMeta } from '../functions/channels'
include { contentsOf } from '../functions/inputs'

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

// A model fine-tuned in this run has seen all that its parent saw.
def isTested(caller, found) {
    return !found.untested.any { name, _cause -> name in [caller.name, caller.parent] }
}
