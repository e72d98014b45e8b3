include { basecallerMeta; gatherParts } from '../functions/channels'
include { pathAt } from '../functions/inputs'
include { jsonFile; readJson } from '../functions/json'
include { CHUNKS; chunkJobs } from './chunks'
include { EXCLUDE_TESTED } from './exclude_tested'
include { FIT } from './fit'
include { KEEP_ROUND } from './keep_round'
include { PLAN_TRAINING } from './plan_training'
include { NEXT_ROUND as ROUND_2; NEXT_ROUND as ROUND_3 } from './rounds'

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

    // Nextflow has no loops, so the rounds are written out. Other runs are spared their processes.
    if ("${params.train_rounds ?: 1}" != '1') {
        members = groups.ready.combine(decided).combine(chunked).combine(trainable.toList().map { all -> [all] }).collect(flat: false).map { rows ->
            rows.collectEntries { meta, options, _chunks, _earlier, jobs, chunks, all ->
                def ids = jobs.relabelled[meta.basecaller] ?: []
                [meta.basecaller, [options: options, relabelled: all.findAll { found -> found.meta.sample in ids }, fixed: chunksOf(jobs.groups[meta.basecaller] - ids, chunks)]]
            }
        }
        first = trained.filter { meta, _folder -> meta.round }
        second = ROUND_2(plan, first, members, parent, shared_reads, checkpoints)
        third = ROUND_3(plan, second, members, parent, shared_reads, checkpoints)
        KEEP_ROUND(
            first.mix(second, third).map { meta, folder -> [meta.subMap('basecaller', 'basecaller_name'), [(meta.round): folder]] }.groupTuple().map { meta, rounds ->
                [meta, rounds.collectEntries().max { entry -> entry.key }.value]
            }
        )
        trained = trained.filter { meta, _folder -> !meta.round }.mix(KEEP_ROUND.out.map { meta, paths -> [meta, paths[0].parent] })
    }

    // A trained model runs with its parent's arguments, so that nothing but the weights differs. One that
    // validated no better than its parent has no model folder, and so appears only in the results.
    basecallers = trained.filter { _meta, folder -> folder.resolve('model').exists() }.combine(parent).map { meta, folder, _parent, caller, _parent_model, p ->
        [meta + [trained: true], caller + [id: meta.basecaller, name: meta.basecaller_name, parent: p.training.parent], folder.resolve('model')]
    }
    refusals = groups.refused
    results = trained

    emit:
    basecallers // as from MODELS
    refusals // [meta, stage, cause]
    results // [meta, folder]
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
