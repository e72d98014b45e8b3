include { retryOrSkip } from '../functions/failures'

process WICK_FINAL {
    tag "${meta.sample} ${meta.basecaller}"
    label 'tools'
    label 'aligner'
    errorStrategy { retryOrSkip(task, meta, 'consensus') }

    input:
    tuple val(meta), path(repeats), path(reference, stageAs: 'staged/reference/*')
    val options

    output:
    tuple val(meta), path('consensus.fasta')

    script:
    """
    poremark-wick-consensus final ${repeats} --reference ${reference} ${options} \\
        --threads ${task.cpus} ${task.ext.args ?: ''} -o consensus.fasta
    """

    stub:
    """
    touch consensus.fasta
    """
}
