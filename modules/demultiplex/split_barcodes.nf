include { flags } from '../functions/shell'

process SPLIT_BARCODES {
    tag "${meta.sample} ${meta.part}"

    input:
    tuple val(meta), val(source), path(signal, stageAs: 'staged/signal/*'), path(calls, stageAs: 'staged/calls/*'), path(kit_file, stageAs: 'staged/kit/*'), path(stated, stageAs: 'staged/table/*')
    val options

    output:
    tuple val(meta), path('routed/{barcode_*,counts}/*.{pod5,tsv,bam,json}'), emit: pieces
    tuple val(meta), path("${meta.part}"), emit: results

    script:
    def classify = "poremark-demux ${calls} ${flags(kit: kit_file ?: source.kit)} ${options} -o barcodes.tsv"
    """
    ${stated ? '' : classify}
    poremark-route barcode ${signal} --table ${stated ?: 'barcodes.tsv'} --name ${meta.part} -o routed \\
        ${flags(calls: calls, barcode: source.barcodes, run: meta.sample)}
    cp -r routed/counts ${meta.part}
    ${stated ? '' : "mv barcodes.tsv ${meta.part}/"}
    """

    stub:
    """
    for folder in routed/barcode_{0..${source.barcodes.size()}}; do
        mkdir -p \$folder ${meta.part} && touch ${meta.part}/summary.json \$folder/${meta.part}.{pod5,tsv} ${calls ? "\$folder/${meta.part}_0.bam" : ''}
    done
    """
}
