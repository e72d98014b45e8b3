include { BASECALL; BASECALL as FIRST_PASS } from './basecall'
include { literal } from './functions/inputs'

// One basecaller calls the signal that must be demultiplexed, selected or split. Its calls are kept, never repeated.
workflow SURVEY {
    take:
    plan
    ingested
    basecallers

    main:
    described = ingested
        .combine(plan)
        .map { id, shards, p -> [p.sources.find { source -> source.id == id }, shards] }
        .branch { source, _shards ->
            surveyed: source.surveyed
            other: true
        }
    surveyor = basecallers.combine(plan).filter { caller, _model, p -> caller.id == p.surveyor }
    FIRST_PASS(
        described.surveyed.combine(surveyor).map { source, shards, caller, model, p ->
            [[owner: source.id, id: caller.id, name: caller.name, moves: p.settings.train], caller, model, shards]
        }
    )
    called = FIRST_PASS.out
        .map { job, calls, speeds -> [job.owner, calls, speeds] }
        .join(described.surveyed.map { source, shards -> [source.id, source, shards] })
        .map { _id, calls, speeds, source, shards -> [source, [shards, calls].transpose().collect { shard, bam -> shard + [calls: [bam]] }, speeds] }

    sources = called.mix(described.other.map { source, shards -> [source, shards, []] }) // [source, shards, speed records]

    emit:
    sources
}

def describe(sample, caller) {
    return [sample: sample.id, sample_name: sample.name, id: caller.id, name: caller.name, contents: caller.contents]
}

// A model fine-tuned in this run has seen all that its parent saw.
def isTestedOn(sample, caller) {
    return !sample.untested?.any { name, _cause -> name in [caller.name, caller.parent] }
}

// Every basecaller's calls of every sample's test reads: made now, kept from the survey, or made elsewhere.
workflow CALL {
    take:
    plan
    samples
    basecallers

    main:
    tested = samples.filter { sample -> sample.role != 'train' }
    pairs = tested
        .filter { sample -> sample.test }
        .combine(basecallers)
        .filter { sample, caller, _model -> isTestedOn(sample, caller) }
        .combine(plan)
        .branch { sample, caller, _model, p ->
            surveyed: sample.speeds && caller.id == p.surveyor
            uncalled: true
        }
    BASECALL(pairs.uncalled.map { sample, caller, model, _p -> [describe(sample, caller) + [owner: sample.id], caller, model, sample.test] })
    fresh = BASECALL.out
        .map { job, calls, speeds -> [[job.sample, job.id], calls, speeds] }
        .join(pairs.uncalled.map { sample, caller, _model, _p -> [[sample.id, caller.id], sample, caller] })
        .map { _key, calls, speeds, sample, caller -> [sample, caller, calls, speeds] }
    kept = pairs.surveyed.map { sample, caller, _model, _p -> [sample, caller, sample.test*.calls.flatten(), sample.speeds] }
    given = tested.combine(plan).flatMap { sample, p ->
        p.calls.findAll { calls -> calls.sample == sample.id && isTestedOn(sample, calls) }.collect { calls -> [sample, calls, [literal(calls.reads)], []] }
    }

    calls = fresh.mix(kept, given).map { sample, caller, files, speeds ->
        [job: describe(sample, caller), sample: sample, basecaller: caller, files: files, speeds: speeds]
    }

    emit:
    calls
}
