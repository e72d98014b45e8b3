include { flags } from '../functions/shell'

process DIVIDE {
    tag "${meta.sample} ${meta.part}"

    input:
    tuple val(meta), path(signal, stageAs: 'staged/signal/*'), path(calls, stageAs: 'staged/calls/*'), path(manifests, stageAs: 'staged/manifest/*')

    output:
    tuple val(meta), path('routed/*/*'), optional: true

    script:
    """
    poremark-route fate ${signal} ${flags(manifest: manifests, calls: calls)} --name ${meta.part} -o routed
    """

    stub:
    """
    mkdir -p routed/{test,train} && touch routed/{test,train}/${meta.part}{.pod5,.tsv${calls ? ',_0.bam' : ''}}
    """
}
