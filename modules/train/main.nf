include { basecallerMeta; gatherParts } from '../functions/channels'
include { pathAt } from '../functions/inputs'
include { jsonFile; readJson } from '../functions/json'
include { CHUNKS; chunkJobs } from './chunks'
include { EXCLUDE_TESTED } from './exclude_tested'
include { FIT } from './fit'
include { KEEP_ROUND } from './keep_round'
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
    trainable = EXCLUDE_TESTED.out.combine(decided).combine(everyone).flatMap { meta, excluded, jobs, all -> jobs.samples[meta.truth].collect { id -> all[id] + [excluded: excluded] } }
    shared_reads = PLAN_TRAINING.out.map { _json, shared -> shared }
    CHUNKS(trainable.flatMap { found -> chunkJobs(found) }, parent.map { _meta, caller, model, _p -> [caller.model, model] }, shared_reads, plan.map { p -> p.options.chunks })

    chunked = gatherParts(CHUNKS.out).toList().map { all -> all.collectEntries { meta, folders -> [meta.sample, folders] } }
    groups = training.flatMap { p -> p.groups }.combine(decided).combine(chunked).combine(plan).branch { group, jobs, chunks, p ->
        ready: jobs.groups[group.id]?.every { id -> chunks[id] }
        return [basecallerMeta(group) + (jobs.relabelled[group.id] ? [round: 1] : [:]), "${p.options.train} ${group.options}".toString(), chunksOf(jobs.groups[group.id], chunks), []]
        refused: true
        return [basecallerMeta(group), 'training', "not trained: ${jobs.refused[group.id] ?: 'some of its training reads could not be prepared'}".toString()]
    }
    checkpoints = training.map { p -> checkpointFolder(p.settings) }
    FIT(groups.ready, parent.map { _meta, caller, model, p -> p.training.parent ? [caller.model, model] : ['', []] }, checkpoints)
    trained = FIT.out.map { meta, paths -> [meta, paths[0].parent] }
    refusals = groups.refused

    common = groups.ready.combine(decided).combine(chunked).combine(trainable.toList().map { all -> [all] }).collect(flat: false)
        .map { rows ->
            rows.collectEntries { meta, options, _chunks, _earlier, jobs, chunks, all ->
                def ids = jobs.relabelled[meta.basecaller] ?: []
                [meta.basecaller, [options: options, relabelled: all.findAll { found -> found.meta.sample in ids }, fixed: chunksOf(jobs.groups[meta.basecaller] - ids, chunks)]]
            }
        }
        .combine(parent)
        .combine(shared_reads)
        .combine(checkpoints)
        .map { by_model, _meta, caller, model, p, shared, kept_in -> [groups: by_model, caller: caller, model: model, plan: p, shared_reads: shared, checkpoints: kept_in] }
        .collect(flat: false)
        .map { all -> all[0] }
    next_round = nextRound(trained, common)

    emit:
    trained // [meta, folder from poremark-train]. `meta` has a `round` if more rounds may follow.
    refusals // [meta, stage, cause]
    next_round // [meta, the parent, folder, the sample's files] for each sample that a model which gained is to call
    common // a value: what every round needs
}

// One more round: the parent is trained again, with labels from a truth that the last round's calls have helped to build.
workflow RETRAIN {
    take:
    relabelled // from RESETTLE
    common // from TRAIN

    main:
    CHUNKS(
        relabelled.flatMap { meta, _folder, found -> chunkJobs(found + [meta: meta]) },
        common.map { c -> [c.caller.model, c.model] },
        common.map { c -> c.shared_reads },
        common.map { c -> c.plan.options.chunks },
    )
    chunked = gatherParts(CHUNKS.out).map { meta, folders -> [meta.subMap('basecaller', 'basecaller_name', 'round'), folders] }.groupTuple()
    FIT(
        relabelled
            .map { meta, folder, _found -> [meta.subMap('basecaller', 'basecaller_name', 'round'), folder] }
            .unique { meta, _folder -> meta }
            .join(chunked)
            .combine(common)
            .map { meta, folder, chunks, c -> [meta, folder, chunks, c.groups[meta.basecaller]] }
            .filter { _meta, _folder, chunks, group -> chunks.size() == group.relabelled.size() }
            .map { meta, folder, chunks, group -> [meta, group.options, (group.fixed + chunks.flatten()).sort { one -> one.name }, folder] },
        common.map { c -> c.plan.training.parent ? [c.caller.model, c.model] : ['', []] },
        common.map { c -> c.checkpoints },
    )
    trained = FIT.out.map { meta, paths -> [meta, paths[0].parent] }
    next_round = nextRound(trained, common)

    emit:
    trained // as from TRAIN. The folder has the best model so far.
    next_round // as from TRAIN
}

// Of each model's rounds, the last one.
workflow LAST_ROUND {
    take:
    rounds // from TRAIN and RETRAIN

    main:
    KEEP_ROUND(
        rounds
            .filter { meta, _folder -> meta.round }
            .map { meta, folder -> [meta.subMap('basecaller', 'basecaller_name'), [(meta.round): folder]] }
            .groupTuple()
            .map { meta, folders -> [meta, folders.collectEntries().max { entry -> entry.key }.value] }
    )
    trained = rounds.filter { meta, _folder -> !meta.round }.mix(KEEP_ROUND.out.map { meta, paths -> [meta, paths[0].parent] })

    emit:
    trained // as from TRAIN
}

// The trained models, as MODELS gives the others. Each runs with its parent's arguments, so that nothing but the weights
// differs. One that validated no better than its parent has no model folder, and so appears only in the results.
def asBasecallers(trained, common) {
    return trained.filter { _meta, folder -> folder.resolve('model').exists() }.combine(common).map { meta, folder, c ->
        [meta + [trained: true], c.caller + [id: meta.basecaller, name: meta.basecaller_name, parent: c.plan.training.parent], folder.resolve('model')]
    }
}

def nextRound(trained, common) {
    return trained
        .combine(common)
        .filter { meta, folder, c -> meta.round && meta.round < c.plan.training.rounds && hasGained(readJson(folder.resolve('summary.json'))) }
        .flatMap { meta, folder, c ->
            def number = meta.round + 1
            c.groups[meta.basecaller].relabelled.collect { found -> [found.meta + meta + [round: number, stage: "round${number}".toString()], c.caller, folder, found] }
        }
}

def hasGained(summary) {
    return summary.exported && (summary.later_rounds ?: []).every { round -> round.gained }
}

def chunksOf(ids, chunks) {
    return ids.collectMany { id -> chunks[id] }.sort { folder -> folder.name }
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
