include { retryOrSkip } from '../functions/failures'

process GROUP_CHANNELS {
    tag "${meta.sample} ${meta.part}"
    errorStrategy { retryOrSkip(task, meta, 'grouping by channel') }

    input:
    tuple val(meta), path(signal, stageAs: 'staged/signal/*')

    output:
    tuple val(meta), path('routed/channels_*/*')

    script:
    """
    poremark-route channel ${signal} --groups ${meta.parts} --name ${meta.part} -o routed
    """

    stub:
    """
    mkdir -p routed/channels_0000 && touch routed/channels_0000/${meta.part}.{pod5,tsv}
    """
}
