include { retryOrSkip } from '../functions/failures'
include { flags } from '../functions/shell'

process CONVERT {
    tag "${meta.sample} ${meta.part} ${format}"
    errorStrategy { retryOrSkip(task, meta, "converting to ${format}") }

    input:
    tuple val(meta), val(format), path(signal, stageAs: 'staged/signal/*'), path(index, stageAs: 'staged/index/*')

    output:
    tuple val(meta), val(format), path('converted')

    script:
    """
    poremark-external convert ${signal} ${flags(read_ids: index)} --format ${format} -o converted
    """

    stub:
    """
    mkdir converted && touch converted/reads
    """
}
