process RECKON {
    input:
    tuple path(plan, stageAs: 'staged/plan/*'), path(listings, stageAs: 'staged/listings/*'), path(inputs, stageAs: 'staged/input*/*')

    output:
    path 'estimate'

    script:
    """
    poremark-estimate ${inputs} --plan ${plan} --listings ${listings} --threads ${task.cpus} -o estimate
    """

    // A stub run goes by the sizes of the files alone.
    stub:
    """
    poremark-estimate --plan ${plan} --listings ${listings} -o estimate
    """
}
