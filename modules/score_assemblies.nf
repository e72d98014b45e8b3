include { carryOn } from './functions/failures'
include { flags } from './functions/shell'

process FIND_ERRORS {
    tag "${job.sample} ${job.id} ${stage}"
    label 'aligner'
    errorStrategy { carryOn(task, job, "scoring the ${stage}") }
    publishDir path: { "${params.outdir}/consensus/${job.sample}/${job.id}" }, mode: 'copy', overwrite: true

    input:
    tuple val(job), val(stage), val(motifs), path(assembly, stageAs: 'staged/assembly/*'), path(companions, stageAs: 'staged/assembly/*'), path(reference, stageAs: 'staged/reference/*'), path(tested, stageAs: 'staged/tested/*'), path(mask, stageAs: 'staged/mask/*')

    output:
    path "${stage}_errors"

    script:
    """
    poremark-score-assembly ${assembly} --reference ${reference} --regions ${tested} --stage ${stage} --allow-empty \\
        ${flags(sample: job.sample_name, basecaller: job.name, motif: motifs, mask: mask)} --threads ${task.cpus} -o ${stage}_errors
    """

    stub:
    """
    mkdir ${stage}_errors && touch ${stage}_errors/summary.json
    """
}

workflow SCORE_ASSEMBLIES {
    take:
    plan
    assemblies // [job, stage, FASTA], and a list of the FASTA's companions if it has any
    calls

    main:
    accompanied = assemblies.map { row -> row.size() == 3 ? row + [[]] : row }
    FIND_ERRORS(
        accompanied.combine(calls.map { set -> [set.job, set.sample] }, by: 0).combine(plan).map { job, stage, fasta, companions, sample, p ->
            [job, stage, p.settings.motifs, fasta, companions, sample.reference, sample.tested, sample.mask]
        }
    )

    results = FIND_ERRORS.out

    emit:
    results
}
