include { carryOn } from './functions/failures'
include { literal; optionalFile; summaryOf } from './functions/inputs'
include { partsFor; routedShards } from './functions/shards'
include { flags; quote } from './functions/shell'

process CHOOSE_READS {
    tag "${job.sample}"
    label 'aligner'
    errorStrategy { carryOn(task, job, 'selection') }
    publishDir path: { "${params.outdir}/selection" }, saveAs: { name -> name == job.sample ? name : null }, mode: 'copy', overwrite: true

    input:
    tuple val(job), val(options), path(reference, stageAs: 'staged/reference/*'), path(index, stageAs: 'staged/index/*'), path(survey, stageAs: 'staged/survey/*'), path(call_sets, stageAs: 'staged/calls*/*'), path(models, stageAs: 'staged/model*/*')

    // An object store keeps no empty folder, so each output folder always gets a file.
    output:
    tuple val(job), path("${job.sample}"), path('_parts')

    script:
    """
    poremark-select --reference ${reference} ${flags(options + [index: index, survey: survey, call_set: call_sets, model: models])} \\
        --skip-damaged --threads ${task.cpus} -o ${job.sample}
    ${index && survey ? "poremark-route table ${job.sample}/manifest.tsv ${flags(index: index)} -o _parts" : 'mkdir _parts && touch _parts/none'}
    """

    stub:
    """
    mkdir ${job.sample} _parts && touch ${job.sample}/{manifest.tsv,tested.bed} _parts/none
    echo '{}' > ${job.sample}/summary.json
    ${index ? "cp ${index} _parts" : ''}
    """
}

process DIVIDE {
    tag "${sample} ${shard}"

    input:
    tuple val(sample), val(shard), path(signal, stageAs: 'staged/signal/*'), path(calls, stageAs: 'staged/calls/*'), path(manifests, stageAs: 'staged/manifest/*')

    output:
    tuple val(sample), path('routed/*/*'), optional: true

    script:
    """
    poremark-route fate ${signal} ${flags(manifest: manifests, calls: calls)} --name ${shard} -o routed
    """

    stub:
    """
    mkdir -p routed/{test,train} && touch routed/{test,train}/${shard}{.pod5,.tsv${calls ? ',_0.bam' : ''}}
    """
}

// Fails on purpose, so that a model that has seen all of a sample shows in the report and in the exit status.
process UNTESTED {
    tag "${job.sample_name} ${job.name}"
    errorStrategy { carryOn(task, job, 'holding out') }

    input:
    tuple val(job), val(cause)

    output:
    path 'nothing'

    script:
    """
    echo Error: ${quote(cause)} >&2; exit 1
    """

    stub:
    """
    echo Error: ${quote(cause)} >&2; exit 1
    """
}

def selectionInputs(sample, shards, reference, plan) {
    def own_calls = plan.calls.findAll { calls -> calls.sample == sample.id }
    def placing = sample.placed_by == 'calls' ? own_calls.find { calls -> calls.id == sample.placing_calls } : plan.basecallers.find { caller -> caller.id == plan.surveyor }
    def survey = sample.placed_by == 'calls' ? literal(placing.reads) : sample.placed_by ? shards*.calls.flatten() : []
    def settings = plan.settings.subMap('min_aligned_length', 'target_depth', 'test_fraction', 'seed')
    def options = settings + [sample: sample.name, role: sample.role, surveyor: sample.placed_by ? placing.name : null]
    def call_sets = sample.source ? [] : own_calls
    // In a run without any signal, a model can only have been given for the sake of its record.
    def trained = sample.source || !plan.sources ? plan.trained_models.findAll { model -> model.sample in [null, sample.id] } : []
    def names = [call_set_name: call_sets*.name, model_name: trained*.name]
    def job = [sample: sample.id, sample_name: sample.name, contents: own_calls*.contents.findAll()]
    return [job, options + names, reference, shards*.index.flatten(), survey, call_sets.collect { calls -> literal(calls.reads) }, trained*.lineage]
}

workflow SELECT {
    take:
    plan
    references
    demultiplexed

    main:
    located = demultiplexed.map { sample, shards, speeds -> [sample.truth.id, sample, shards, speeds] }.combine(references, by: 0)
    CHOOSE_READS(located.combine(plan).map { _truth, sample, shards, _speeds, reference, p -> selectionInputs(sample, shards, reference, p) })
    chosen = located
        .map { _truth, sample, shards, speeds, reference -> [sample.id, sample + [shards: shards, speeds: speeds, reference: reference]] }
        .join(CHOOSE_READS.out.map { job, folder, parts -> [job.sample, folder, parts] })
        .map { _id, sample, folder, parts ->
            def shards = sample.shards.collect { shard -> shard + [manifests: partsFor(shard, parts)] }
            sample + [untested: summaryOf(folder).untested_models ?: [:], shards: shards, manifest: folder.resolve('manifest.tsv'), tested: folder.resolve('tested.bed'), mask: optionalFile(sample.mask)]
        }
        .branch { sample ->
            divided: sample.shards && sample.placed_by
            whole: true
        }
    DIVIDE(chosen.divided.flatMap { sample -> sample.shards.collect { shard -> [sample.id, shard.name, shard.signal, shard.calls, shard.manifests] } })
    divided = chosen.divided
        .map { sample -> [sample.id, sample] }
        .join(DIVIDE.out.groupTuple())
        .combine(plan)
        .map { _id, sample, files, p ->
            def manifests = sample.shards.collectEntries { shard -> [shard.name, shard.manifests] }
            def train = routedShards(files, 'train', p.settings.shard_size).collect { shard -> shard + [manifests: shard.signal.collectMany { piece -> manifests[piece.baseName] }] }
            sample + [test: routedShards(files, 'test', p.settings.shard_size), train: train]
        }

    // Each sample, with its reference, mask, manifest, tested stretches, test and train shards, and the models `untested` on it.
    samples = divided.mix(chosen.whole.map { sample -> sample + [test: sample.shards, train: []] })
    UNTESTED(samples.flatMap { sample -> sample.untested.collect { name, cause -> [[sample_name: sample.name, name: name], cause] } })
    results = CHOOSE_READS.out.map { _job, folder, _parts -> folder }.mix(UNTESTED.out)

    emit:
    samples
    results
}
