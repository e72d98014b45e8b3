include { flags } from '../functions/shell'

process READ_BARCODES {
    tag "${meta.sample}"

    input:
    tuple val(meta), val(barcodes), path(stated, stageAs: 'staged/table/*')

    output:
    tuple val(meta), path('barcodes.tsv')

    script:
    """
    poremark-demux ${stated} ${flags(barcode: barcodes)} -o barcodes.tsv
    """

    stub:
    """
    touch barcodes.tsv
    """
}
