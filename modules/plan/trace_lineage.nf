include { retryOrSkip } from '../functions/failures'
include { flags } from '../functions/shell'

// A task of its own, so that adding a stock model or a set of calls does not repeat the choice of reads.
process TRACE_LINEAGE {
    tag "${meta.basecaller}"
    errorStrategy { retryOrSkip(task, meta, 'reading the lineage') }

    input:
    tuple val(meta), path(source, stageAs: 'staged/model/*')

    output:
    tuple val(meta), path('lineage')

    script:
    """
    poremark-lineage ${source} ${flags(calls: meta.sample != null)} -o lineage
    """

    stub:
    """
    mkdir lineage && echo '{}' > lineage/summary.json
    """
}
