include { retryOrSkip } from '../functions/failures'

process BUILD_WINDOWS {
    tag "${meta.sample} ${meta.basecaller} ${meta.part}"
    label 'threaded'
    errorStrategy { retryOrSkip(task, meta, 'consensus') }

    input:
    tuple val(meta), path(part)
    val options

    output:
    tuple val(meta), path("${meta.part}.tsv")

    script:
    """
    poremark-consensus-step build ${part} ${options} --threads ${task.cpus} ${task.ext.args ?: ''} -o ${meta.part}.tsv
    """

    stub:
    """
    touch ${meta.part}.tsv
    """
}
