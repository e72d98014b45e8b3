include { flags } from '../functions/shell'

process READ_BARCODES {
    tag "${meta.sample}"

    input:
    tuple val(meta), path(stated, stageAs: 'staged/table/*'), val(barcodes), path(index, stageAs: 'staged/index/*')

    output:
    tuple val(meta), path('parts')

    script:
    """
    poremark-demux ${stated} ${flags(barcode: barcodes)} -o barcodes.tsv
    poremark-route table barcodes.tsv ${flags(index: index)} -o parts
    """

    stub:
    """
    mkdir parts && cp ${index} parts
    """
}
