include { retryOrSkip } from '../functions/failures'

process WICK_REPEAT {
    tag "${meta.sample} ${meta.basecaller} ${meta.part}"
    label 'tools'
    label 'aligner'
    errorStrategy { retryOrSkip(task, meta, 'consensus') }

    input:
    tuple val(meta), path(calls, stageAs: 'staged/calls/*'), path(reference, stageAs: 'staged/reference/*'), path(manifest, stageAs: 'staged/manifest/*')
    val options

    output:
    tuple val(meta), path("repeat_${meta.part}.fasta")

    script:
    """
    poremark-wick-consensus repeat ${calls} --reference ${reference} --manifest ${manifest} --number ${meta.part} ${options} \\
        --threads ${task.cpus} ${task.ext.args ?: ''} -o repeat_${meta.part}.fasta
    """

    stub:
    """
    touch repeat_${meta.part}.fasta
    """
}
