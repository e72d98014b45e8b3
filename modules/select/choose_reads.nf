include { retryOrSkip } from '../functions/failures'
include { flags; quote } from '../functions/shell'

process CHOOSE_READS {
    tag "${meta.sample}"
    label 'aligner'
    errorStrategy { retryOrSkip(task, meta, 'selection') }

    input:
    tuple val(meta), val(options), path(reference, stageAs: 'staged/reference/*'), path(index, stageAs: 'staged/index/*'), path(placing, stageAs: 'staged/placing/*'), path(call_sets, stageAs: 'staged/calls*/*'), path(models, stageAs: 'staged/model*/*')

    // An object store keeps no empty folder, so each output folder always gets a file.
    output:
    tuple val(meta), path("${meta.sample}"), path('_parts')

    script:
    """
    poremark-select --reference ${reference} ${flags(index: index, survey: placing, call_set: call_sets, model: models)} \\
        ${options} --threads ${task.cpus} ${task.ext.args ?: ''} -o ${meta.sample}
    ${index && placing ? "poremark-route table ${meta.sample}/manifest.tsv ${flags(index: index)} -o _parts" : 'mkdir _parts && touch _parts/none'}
    """

    stub:
    def counts = [sample: meta.sample_name, train_reads: 1, validation_reads: 1, untested_models: [:]]
    """
    mkdir ${meta.sample} _parts && touch ${meta.sample}/tested.bed _parts/none && echo read_id > ${meta.sample}/manifest.tsv
    echo ${quote(groovy.json.JsonOutput.toJson(counts))} > ${meta.sample}/summary.json
    ${index ? "cp ${index} _parts" : ''}
    """
}
