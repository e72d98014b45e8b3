include { retryOrSkip } from '../functions/failures'
include { flags } from '../functions/shell'

process COLLECT {
    tag "${meta.sample} ${meta.basecaller} ${meta.part}"
    errorStrategy { retryOrSkip(task, meta, 'basecalling') }

    input:
    tuple val(meta), val(patterns), path('output'), path('record.txt'), path(index, stageAs: 'staged/index/*'), path(lineage, stageAs: 'staged/model/*')

    output:
    tuple val(meta), path("${meta.part}.bam"), path("${meta.part}.json")

    script:
    """
    poremark-external collect output ${flags(pattern: patterns, index: index, model: lineage)} --record record.txt \\
        --speed ${meta.part}.json -o ${meta.part}.bam
    """

    stub:
    """
    touch ${meta.part}.{bam,json}
    """
}
