include { retryOrSkip } from '../functions/failures'
include { flags } from '../functions/shell'

process CUT_CALLS {
    tag "${meta.sample}"
    label 'threaded'
    errorStrategy { retryOrSkip(task, meta, 'selection') }

    input:
    tuple val(meta), val(options), path(call_sets, stageAs: 'staged/calls*/*'), path(index, stageAs: 'staged/index/*'), path(region_reads, stageAs: 'staged/regions/*')

    output:
    tuple val(meta), path('drawn')

    script:
    """
    poremark-draw calls ${call_sets} ${flags(index: index, region_reads: region_reads)} ${options} --threads ${task.cpus} -o drawn
    """

    stub:
    """
    mkdir drawn && touch drawn/drawn.{tsv,json} && echo '[]' > drawn/calls.json
    """
}
