include { retryOrSkip } from '../functions/failures'
include { quote } from '../functions/shell'

// Fails on purpose, so that work which was not safe to do shows in the report and in the exit status.
process REFUSE {
    tag "${stage}"
    errorStrategy { retryOrSkip(task, meta, stage) }

    input:
    tuple val(meta), val(stage), val(cause)

    output:
    tuple val(meta), path('nothing')

    script:
    """
    echo Error: ${quote(cause)} >&2; exit 1
    """

    stub:
    """
    echo Error: ${quote(cause)} >&2; exit 1
    """
}
