include { retryOrSkip } from '../functions/failures'
include { flags; quote } from '../functions/shell'

process CHOOSE_READS {
    tag "${meta.sample}"
    label 'aligner'
    errorStrategy { retryOrSkip(task, meta, 'selection') }

    input:
    tuple val(meta), val(options), path(reference, stageAs: 'staged/reference/*'), path(index, stageAs: 'staged/index/*'), path(first_calls, stageAs: 'staged/first/*'), path(call_sets, stageAs: 'staged/calls*/*'), path(models, stageAs: 'staged/model*/*'), path(records, stageAs: 'staged/record*/*'), path(regions, stageAs: 'staged/regions/*'), path(placing, stageAs: 'staged/placing/*')

    output:
    tuple val(meta), path("${meta.sample}"), path('_batches')

    script:
    def inputs = [index: index, placing_calls: options.placed_by == 'basecaller' ? first_calls : placing, call_set: call_sets, model: models, drawn: records, regions: regions]
    def list_batches = "poremark-route batches ${meta.sample}/manifest.tsv ${flags(index: index, calls: first_calls)} ${options.batches} -o _batches"
    """
    poremark-select --reference ${reference} ${flags(inputs)} ${options.select} --threads ${task.cpus} ${task.ext.args ?: ''} -o ${meta.sample}
    ${options.batches ? list_batches : "mkdir _batches && echo '{}' > _batches/batches.json"}
    """

    stub:
    def counts = [sample: meta.sample_name, train_reads: 1, validation_reads: 1, untested_models: [:]]
    def shards = [index].flatten().collect { path -> path.baseName }
    def batches = options.batches ? [[name: shards[0], reads: 'reads.tsv', shards: shards, calls: first_calls ? ['calls.bam'] : [], whole: false]] : []
    """
    mkdir ${meta.sample} _batches && touch ${meta.sample}/tested.bed _batches/{reads.tsv,calls.bam}
    echo read_id > ${meta.sample}/manifest.tsv
    echo ${quote(groovy.json.JsonOutput.toJson(counts))} > ${meta.sample}/summary.json
    echo ${quote(groovy.json.JsonOutput.toJson(test: batches, train: batches, duplex: batches))} > _batches/batches.json
    """
}
