include { retryOrSkip } from '../functions/failures'

process JOIN_WINDOWS {
    tag "${meta.sample} ${meta.basecaller}"
    errorStrategy { retryOrSkip(task, meta, 'consensus') }

    input:
    tuple val(meta), path(tables, stageAs: 'staged/windows/*'), path(reference, stageAs: 'staged/reference/*')
    val options

    output:
    tuple val(meta), path('consensus.fasta'), path('{plain_consensus.fasta,plain_strand_sites.tsv,consensus.fasta.companions.json}'), emit: assembly
    path 'consensus_gaps.tsv'

    script:
    """
    poremark-consensus-step join ${tables} --reference ${reference} ${options} ${task.ext.args ?: ''} -o .
    """

    stub:
    """
    touch consensus.fasta consensus_gaps.tsv plain_consensus.fasta plain_strand_sites.tsv consensus.fasta.companions.json
    """
}
