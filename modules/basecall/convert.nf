include { retryOrSkip } from '../functions/failures'

process CONVERT {
    tag "${meta.sample} ${meta.part} ${format}"
    errorStrategy { retryOrSkip(task, meta, "converting to ${format}") }

    input:
    tuple val(meta), val(format), path(signal, stageAs: 'staged/signal/*'), path(index, stageAs: 'staged/index/*')

    output:
    tuple val(meta), val(format), path('converted')

    script:
    """
    poremark-external convert ${signal} --format ${format} -o converted
    """

    stub:
    """
    mkdir converted && touch converted/reads
    """
}
