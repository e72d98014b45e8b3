include { flags; quote } from '../functions/shell'

process SPLIT_BARCODES {
    tag "${meta.sample} ${meta.part}"

    input:
    tuple val(meta), val(source), path(index, stageAs: 'staged/index/*'), path(calls, stageAs: 'staged/calls/*'), path(kit_file, stageAs: 'staged/kit/*')
    val options

    output:
    tuple val(meta), path('routed'), emit: routed
    tuple val(meta), path("${meta.part}"), emit: results

    script:
    """
    poremark-demux ${calls} ${flags(kit: kit_file ?: source.kit)} ${options} -o barcodes.tsv
    poremark-route barcode ${index} --calls ${calls} --table barcodes.tsv ${flags(barcode: source.barcodes, run: meta.sample)} -o routed
    mv routed/counts/${meta.part} . && mv barcodes.tsv ${meta.part}/
    """

    stub:
    """
    mkdir -p routed/barcode_0 ${meta.part} && touch ${meta.part}/summary.json routed/barcode_0/${meta.part}.{tsv,bam}
    echo ${quote(groovy.json.JsonOutput.toJson(source.barcodes.collectEntries { barcode -> [barcode, 'barcode_0'] }))} > routed/barcodes.json
    """
}
