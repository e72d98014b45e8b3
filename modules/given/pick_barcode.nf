include { retryOrSkip } from '../functions/failures'
include { flags } from '../functions/shell'

process PICK_BARCODE {
    tag "${meta.sample} ${meta.basecaller}"
    errorStrategy { retryOrSkip(task, meta, 'picking the barcode') }

    input:
    tuple val(meta), path(calls, stageAs: 'staged/calls/*'), val(barcode)

    output:
    tuple val(meta), path("${meta.basecaller}")

    script:
    """
    poremark-barcode-calls ${calls} ${flags(barcode: barcode)} ${task.ext.args ?: ''} -o ${meta.basecaller}
    """

    stub:
    """
    mkdir ${meta.basecaller} && touch ${meta.basecaller}/calls.bam
    """
}
