include { BASECALL } from '../basecall'
include { gatherParts } from '../functions/channels'
include { readJson } from '../functions/json'
include { firstPass; replaced; settleInputs; settlingOf } from '../truth/from_calls'
include { SETTLE } from '../truth/settle'
include { CHUNKS; chunkJobs } from './chunks'
include { FIT } from './fit'

// One more round for each model whose last one gained: it calls the training reads, the truth is rebuilt from its calls
// and its parent's, and the parent is trained again on the new labels.
workflow NEXT_ROUND {
    take:
    plan
    earlier // [meta with its `round`, folder from poremark-train]
    groups // a value: for each model's ID, its `options`, the samples `relabelled` each round, and the `fixed` chunks of the rest
    parent // a value: [meta, the plan's basecaller, model, plan]
    shared_reads // a value
    checkpoints // a value

    main:
    going_on = earlier
        .combine(plan)
        .filter { meta, folder, p -> meta.round < p.training.rounds && hasGained(readJson(folder.resolve('summary.json'))) }
        .combine(groups)
        .map { meta, folder, _p, all -> [meta + [round: meta.round + 1], folder, all[meta.basecaller]] }
    members = going_on.flatMap { meta, folder, group -> group.relabelled.collect { found -> [found.meta + meta + [stage: "round${meta.round}".toString()], folder, found] } }

    BASECALL(members.combine(parent).map { meta, folder, found, _meta, caller, _model, _p -> [meta, caller, folder.resolve('model'), found.train] })
    SETTLE(
        members.join(BASECALL.out).combine(plan).map { meta, _folder, found, calls, _speeds, p ->
            def sets = firstPass(found, p) + [(meta.basecaller_name): calls]
            settleInputs(meta + [part: "${meta.sample}.${meta.stage}".toString()], settlingOf(meta, p), sets, found.reference, found.given_mask, [found.excluded])
        }
    )
    CHUNKS(
        members.join(SETTLE.out.map { meta, paths -> [meta.findAll { key, _value -> key != 'part' }, [paths].flatten()[0].parent] }).flatMap { meta, _folder, found, truth ->
            chunkJobs(replaced(found, truth, [reference: 'reference', mask: 'mask.bed', excluded: "carried/${found.excluded.name}"]) + [meta: meta])
        },
        parent.map { _meta, caller, model, _p -> [caller.model, model] },
        shared_reads,
        plan.map { p -> p.options.chunks },
    )
    chunked = gatherParts(CHUNKS.out).map { meta, folders -> [meta.subMap('basecaller', 'basecaller_name', 'round'), folders] }.groupTuple()
    FIT(
        going_on
            .join(chunked)
            .filter { _meta, _folder, group, chunks -> chunks.size() == group.relabelled.size() }
            .map { meta, folder, group, chunks -> [meta, group.options, (group.fixed + chunks.flatten()).sort { one -> one.name }, folder] },
        parent.map { _meta, caller, model, p -> p.training.parent ? [caller.model, model] : ['', []] },
        checkpoints,
    )
    trained = FIT.out.map { meta, paths -> [meta, paths[0].parent] }

    emit:
    trained // as `earlier`. The folder has the best model so far.
}

def hasGained(summary) {
    return summary.exported && (summary.later_rounds ?: []).every { round -> round.gained }
}
