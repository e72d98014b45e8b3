process SHARD {
    tag "${meta.sample} ${meta.part}"

    input:
    tuple val(meta), path(signal, stageAs: 'staged/signal*/*'), val(shard_size)

    output:
    tuple val(meta), path('shards/*.{pod5,tsv}')

    script:
    """
    poremark-ingest staged --shard-size ${shard_size} --prefix ${meta.part} -o shards
    """

    stub:
    """
    mkdir shards && touch shards/${meta.part}_0000.{pod5,tsv}
    """
}
