include { basecallerMeta; gatherParts } from '../functions/channels'
include { pathAt } from '../functions/inputs'
include { jsonFile; readJson } from '../functions/json'
include { CHUNKS } from './chunks'
include { EXCLUDE_TESTED } from './exclude_tested'
include { FIT } from './fit'
include { PLAN_TRAINING } from './plan_training'

// Trains a model for each group of samples, keeping clear of every sample's test reads and test stretches.
workflow TRAIN {
    take:
    plan
    samples // from SELECT
    stock // from MODELS

    main:
    // Training waits for every sample's split. These three are values, and there are none without --train.
    training = plan.filter { p -> p.training }
    everyone = samples.toList().map { all -> all.collectEntries { meta, found -> [meta.sample, found + [meta: meta]] }.sort() }
    parent = stock.combine(training).filter { meta, _caller, _model, p -> meta.basecaller == p.first_basecaller }.collect(flat: false).map { rows -> rows[0] }

    PLAN_TRAINING(training.combine(everyone).map { p, all -> [jsonFile(p.training), all.values()*.selection] }.collect(flat: false).map { rows -> rows[0] })
    decided = PLAN_TRAINING.out.map { json, _shared -> readJson(json) }
    EXCLUDE_TESTED(
        decided.combine(everyone).flatMap { jobs, all ->
            def tested = jobs.tested.collect { id -> all[id] }
            jobs.samples.collect { truth, ids -> [[truth: truth], all[ids[0]].reference, tested*.reference, tested*.tested] }
        }
    )
    CHUNKS(
        EXCLUDE_TESTED.out.combine(decided).combine(everyone).flatMap { meta, excluded, jobs, all -> jobs.samples[meta.truth].collectMany { id -> chunkJobs(all[id], excluded) } },
        parent.map { _meta, caller, model, _p -> [caller.model, model] },
        PLAN_TRAINING.out.map { _json, shared -> shared },
        plan.map { p -> p.options.chunks },
    )

    chunked = gatherParts(CHUNKS.out).toList().map { all -> all.collectEntries { meta, folders -> [meta.sample, folders] } }
    groups = training.flatMap { p -> p.groups }.combine(decided).combine(chunked).combine(plan).branch { group, jobs, chunks, p ->
        ready: jobs.groups[group.id]?.every { id -> chunks[id] }
        return [basecallerMeta(group), "${p.options.train} ${group.options}".toString(), jobs.groups[group.id].collectMany { id -> chunks[id] }.sort { folder -> folder.name }]
        refused: true
        return [basecallerMeta(group), 'training', "not trained: ${jobs.refused[group.id] ?: 'some of its training reads could not be prepared'}".toString()]
    }
    FIT(groups.ready, parent.map { _meta, caller, model, p -> p.training.parent ? [caller.model, model] : ['', []] }, training.map { p -> checkpointFolder(p.settings) })

    // A trained model runs with its parent's arguments, so that nothing but the weights differs. One that
    // validated no better than its parent has no model folder, and so appears only in the results.
    basecallers = FIT.out.model.combine(parent).map { meta, model, _parent, caller, _parent_model, p ->
        [meta + [trained: true], caller + [id: meta.basecaller, name: meta.basecaller_name, parent: p.training.parent], model]
    }
    refusals = groups.refused
    results = FIT.out.files.map { meta, paths -> [meta, paths[0].parent] }

    emit:
    basecallers // as from MODELS
    refusals // [meta, stage, cause]
    results // [meta, folder]
}

def chunkJobs(found, excluded) {
    return found.train.collect { batch ->
        [found.meta + [part: batch.name, parts: found.train.size()], batch.signal, batch.index, batch.calls, found.reference, [excluded, found.mask].flatten()]
    }
}

// Each attempt gets a new task folder, so checkpoints must lie elsewhere. A task copies all that its folder on an
// object store holds, so there each run has its own.
def checkpointFolder(settings) {
    def folder = settings.checkpoint_dir ? pathAt(settings.checkpoint_dir) : workDir.resolve('checkpoints')
    if (folder.scheme != 'file') {
        return folder.resolve(workflow.sessionId.toString()).toUriString()
    }
    folder.mkdirs()
    return folder.toString()
}
