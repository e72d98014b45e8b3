include { carryOn } from './functions/failures'
include { literal } from './functions/inputs'
include { flags; quote } from './functions/shell'

process GUARD {
    tag "${truth}"
    label 'aligner'
    errorStrategy { carryOn(task, [sample_name: truth], 'guarding the test genome') }
    publishDir path: { "${params.outdir}/selection" }, mode: 'copy', overwrite: true

    input:
    tuple val(truth), path(reference, stageAs: 'staged/reference/*'), path(tested_references, stageAs: 'staged/tested_reference*/*'), path(tested, stageAs: 'staged/tested*/*')

    output:
    tuple val(truth), path("${truth}.excluded.bed")

    script:
    """
    poremark-guard --reference ${reference} ${flags(tested_reference: tested_references, tested: tested)} --threads ${task.cpus} -o ${truth}.excluded.bed
    """

    stub:
    """
    touch ${truth}.excluded.bed
    """
}

process SHARED_READS {
    input:
    path manifests, stageAs: 'staged/manifest*/*'

    output:
    path 'shared.tsv'

    script:
    """
    poremark-route shared ${manifests} -o shared.tsv
    """

    stub:
    """
    touch shared.tsv
    """
}

process CHUNKS {
    tag "${sample} ${shard}"
    label 'aligner'
    errorStrategy { carryOn(task, [sample_name: options.sample], 'making chunks') }

    input:
    tuple val(sample), val(shard), val(options), val(model_name), path(model, stageAs: 'staged/model/*'), path(signal, stageAs: 'staged/signal/*'), path(calls, stageAs: 'staged/calls/*'), path(reference, stageAs: 'staged/reference/*'), path(manifests, stageAs: 'staged/manifest/*'), path(shared), path(masks, stageAs: 'staged/mask*/*')

    output:
    tuple val(sample), path("${sample}.${shard}")

    script:
    """
    poremark-chunks ${model ?: quote(model_name)} ${signal} --reference ${reference} \\
        ${flags(options + [calls: calls, manifest: manifests, other_manifest: shared, mask: masks])} \\
        --min-chunks 0 --threads ${task.cpus} -o ${sample}.${shard}
    """

    stub:
    """
    mkdir ${sample}.${shard} && touch ${sample}.${shard}/summary.json
    """
}

process FIT {
    tag "${job.id}"
    label 'engine'
    label 'trainer'
    ext mount: { options.checkpoint_folder }
    errorStrategy { carryOn(task, job, 'training') }
    publishDir path: { "${params.outdir}/models" }, pattern: '*/{model,bonito,guppy,*.tsv,*.json}', mode: 'copy', overwrite: true

    input:
    tuple val(job), val(options), val(parent_name), path(parent, stageAs: 'staged/model/*'), path(chunks, stageAs: 'staged/chunks/*')

    output:
    tuple val(job), path("${job.id}/model"), optional: true, emit: model
    path "${job.id}/*", emit: files

    script:
    """
    poremark-train ${chunks} ${flags(options + [from: options.size ? null : parent ?: parent_name])} --threads ${task.cpus} -o ${job.id}
    """

    stub:
    """
    mkdir -p ${job.id}/model && touch ${job.id}/{summary.json,model/config.toml}
    """
}

// Fails on purpose, so that a model that was not trained shows in the report and in the exit status.
process UNTRAINED {
    tag "${job.id}"
    errorStrategy { carryOn(task, job, 'training') }

    input:
    tuple val(job), val(cause)

    output:
    path 'nothing'

    script:
    """
    echo Error: not trained: ${quote(cause)} >&2; exit 1
    """

    stub:
    """
    echo Error: not trained: ${quote(cause)} >&2; exit 1
    """
}

// Why a group's model cannot be trained, or null.
def obstacle(group, chunks, all, parent, plan) {
    def lost = lostTestSamples(all, plan)
    if (lost) {
        return "the test data of ${lost.join(', ')} is missing, so training could not keep clear of it".toString()
    }
    if (parentSawEverything(all, parent, plan)) {
        return "no test sample is new to ${parent.name}, so a model fine-tuned from it could not be tested".toString()
    }
    def members = all.findAll { sample -> sample.id in group.samples }
    def whole = chunks && members.size() == group.samples.size() && chunks.size() == members.sum { sample -> sample.train.size() }
    return whole ? null : 'it has no training reads, or some could not be prepared'
}

def parentSawEverything(all, parent, plan) {
    def tested = all.findAll { sample -> sample.test }
    return tested && !plan.settings.train_size && tested.every { sample -> sample.untested?.containsKey(parent.name) }
}

def lostTestSamples(all, plan) {
    return plan.samples.findAll { sample -> sample.source && sample.role != 'train' && !(sample.id in all*.id) }*.name
}

def chunkOptions(sample, settings) {
    def rules = ['overlap', 'trim_margin', 'min_signal', 'min_read_length', 'max_unaligned'].collectEntries { name -> [name, settings["chunk_${name}".toString()]] }
    return rules + [chunk_size: settings.chunk_size, sample: sample.name, seed: settings.seed]
}

// Each attempt gets a new task folder, so checkpoints must lie elsewhere. An object store cannot hold them.
def trainingOptions(group, parent, settings) {
    def chosen = ['size', 'epochs', 'batch_size', 'learning_rate', 'subsets'].collectEntries { name -> [name, settings["train_${name}".toString()]] }
    def checkpoints = settings.checkpoint_dir ? literal(settings.checkpoint_dir) : workDir.scheme == 'file' ? workDir.resolve('checkpoints') : null
    checkpoints?.mkdirs()
    return chosen + [name: group.name, group: group.group, parent_basecaller: parent.name, seed: settings.seed, checkpoint_folder: checkpoints?.toString()]
}

workflow TRAIN {
    take:
    plan
    samples
    stock

    main:
    parent = stock.combine(plan).filter { caller, _model, p -> p.settings.train && caller.id == p.surveyor }
    // Training waits for every sample's split: it must keep clear of all of them.
    everyone = samples.toSortedList { a, b -> a.id <=> b.id }.map { all -> [all] }.combine(parent)
    GUARD(
        everyone.filter { all, caller, _model, p -> !lostTestSamples(all, p) && !parentSawEverything(all, caller, p) }.flatMap { all, _caller, _model, _p ->
            def tested = all.findAll { sample -> sample.test }
            all.findAll { sample -> sample.train && tested }.unique(false) { sample -> sample.truth.id }.collect { sample ->
                [sample.truth.id, sample.reference, tested*.reference, tested*.tested]
            }
        }
    )
    SHARED_READS(everyone.map { all, _caller, _model, _p -> all*.manifest }.filter { manifests -> manifests })
    CHUNKS(
        GUARD.out.combine(SHARED_READS.out).combine(everyone).flatMap { truth, excluded, shared, all, caller, model, p ->
            all.findAll { sample -> sample.truth.id == truth }.collectMany { sample ->
                sample.train.collect { shard ->
                    [sample.id, shard.name, chunkOptions(sample, p.settings), caller.model, model, shard.signal, shard.calls, sample.reference, shard.manifests, shared, [excluded, sample.mask].flatten()]
                }
            }
        }
    )
    groups = CHUNKS.out
        .toList()
        .map { chunks -> [chunks] }
        .combine(everyone)
        .flatMap { chunks, all, caller, model, p ->
            p.groups.collect { group ->
                def own = chunks.findAll { sample, _folder -> sample in group.samples }.collect { _sample, folder -> folder }.sort { folder -> folder.name }
                [job: group.subMap('id', 'name'), cause: obstacle(group, own, all, caller, p), inputs: [trainingOptions(group, caller, p.settings), caller.model, model, own]]
            }
        }
        .branch { group ->
            blocked: group.cause
            ready: true
        }
    FIT(groups.ready.map { group -> [group.job] + group.inputs })
    UNTRAINED(groups.blocked.map { group -> [group.job, group.cause] })

    // A trained model runs with its parent's arguments, so that nothing but the weights differs. One that
    // validated no better than its parent has no model folder, and so appears only in the results.
    basecallers = FIT.out.model.combine(parent).map { job, model, caller, _parent_model, p ->
        [caller + job + [trained: true, parent: p.settings.train_size ? null : caller.name], model]
    }
    results = FIT.out.files.map { files -> files[0].parent }.mix(UNTRAINED.out)

    emit:
    basecallers
    results
}
