include { flags } from '../functions/shell'

process CLASSIFY_ENDS {
    tag "${meta.sample} ${meta.stage}"

    input:
    tuple val(meta), path(calls, stageAs: 'staged/calls/*'), val(kit), path(kit_file, stageAs: 'staged/kit/*')
    val options

    output:
    tuple val(meta), path('barcodes.tsv')

    script:
    """
    poremark-demux ${calls} ${flags(kit: kit_file ?: kit)} ${options} -o barcodes.tsv
    """

    stub:
    """
    touch barcodes.tsv
    """
}
