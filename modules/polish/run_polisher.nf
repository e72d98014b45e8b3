include { retryOrSkip } from '../functions/failures'
include { flags } from '../functions/shell'

process RUN_POLISHER {
    tag "${meta.sample} ${meta.basecaller} ${meta.stage}"
    label 'tools'
    label 'large'
    errorStrategy { retryOrSkip(task, meta, meta.stage) }

    input:
    tuple val(meta), path(draft, stageAs: 'staged/draft/*'), path(calls, stageAs: 'staged/calls/*'), path(manifest, stageAs: 'staged/manifest/*'), path(signal, stageAs: 'staged/signal/*'), val(model_name), path(model, stageAs: 'staged/model/*')
    val options

    output:
    tuple val(meta), path("${meta.stage}")

    script:
    """
    poremark-polish ${draft} ${calls} --polisher ${meta.stage} --manifest ${manifest} ${options} \\
        ${flags(sample: meta.sample_name, basecaller: meta.basecaller_name, signal: signal, medaka_model: model ?: model_name)} \\
        --threads ${task.cpus} ${task.ext.args ?: ''} -o ${meta.stage}
    """

    stub:
    """
    mkdir ${meta.stage} && touch ${meta.stage}/polished.fasta
    """
}
