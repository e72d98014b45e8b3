include { explainMissingPoremark; requirePoremark } from './environment'

process SIMULATE {
    errorStrategy { explainMissingPoremark(task) }

    output:
    path 'simulated'

    script:
    """
    ${requirePoremark()}
    poremark-simulate ${task.ext.args ?: ''} -o simulated
    mv simulated/truth.bam simulated/perfect.bam
    """

    stub:
    """
    mkdir simulated && echo stub | tee simulated/{genome.fasta,reads.pod5,perfect.bam}
    """
}
