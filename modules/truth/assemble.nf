include { flags } from '../functions/shell'

process ASSEMBLE {
    tag "${meta.truth}"
    label 'tools'
    label 'large'

    input:
    tuple val(meta), val(samples), path(hifi, stageAs: 'staged/hifi/*'), path(first, stageAs: 'staged/first/*'), path(second, stageAs: 'staged/second/*'), path(nanopore, stageAs: 'staged/nanopore/*')

    output:
    tuple val(meta), path("${meta.truth}")

    script:
    """
    poremark-assemble ${flags(hifi: hifi, illumina_1: first, illumina_2: second, nanopore: nanopore, sample: samples)} \\
        --threads ${task.cpus} --memory ${Math.max(1, task.memory.toGiga())} ${task.ext.args ?: ''} -o ${meta.truth}
    """

    stub:
    """
    mkdir ${meta.truth} && touch ${meta.truth}/truth.fasta
    """
}
