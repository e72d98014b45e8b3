include { flags } from '../functions/shell'
include { explainMissingPoremark; requirePoremark } from './environment'

process CHECK {
    errorStrategy { explainMissingPoremark(task) }

    input:
    tuple path(request), path(samples, stageAs: 'staged/samples/*'), path(basecallers, stageAs: 'staged/basecallers/*'), path(calls, stageAs: 'staged/calls/*'), path(tools, stageAs: 'staged/tools*/*')

    output:
    path 'plan.json'

    script:
    """
    ${requirePoremark()}
    poremark-check ${request} ${flags(input: samples, basecallers: basecallers, calls: calls, tools: tools)} -o plan.json
    """

    // A stub run checks for real. Nextflow 24.10.0 fails on a process without a stub.
    stub:
    """
    ${requirePoremark()}
    poremark-check ${request} ${flags(input: samples, basecallers: basecallers, calls: calls, tools: tools)} -o plan.json
    """
}
