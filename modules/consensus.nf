include { carryOn } from './functions/failures'
include { flags } from './functions/shell'

process CUT_READS {
    tag "${job.sample} ${job.id}"
    label 'aligner'
    errorStrategy { carryOn(task, job, 'consensus') }

    input:
    tuple val(job), val(options), path(calls, stageAs: 'staged/calls/*'), path(reference, stageAs: 'staged/reference/*'), path(manifest, stageAs: 'staged/manifest/*')

    output:
    tuple val(job), path('parts/*.sqlite')

    script:
    """
    poremark-consensus-step split ${calls} --reference ${reference} --manifest ${manifest} ${flags(options)} --threads ${task.cpus} -o parts
    """

    stub:
    """
    mkdir parts && touch parts/part_0000{0,1}.sqlite
    """
}

process BUILD_WINDOWS {
    tag "${job.sample} ${job.id} ${part.baseName}"
    label 'threaded'
    errorStrategy { carryOn(task, job, 'consensus') }

    input:
    tuple val(job), val(parts), val(options), path(part)

    output:
    tuple val(job), val(parts), path("${part.baseName}.tsv")

    script:
    """
    poremark-consensus-step build ${part} ${flags(options)} --threads ${task.cpus} -o ${part.baseName}.tsv
    """

    stub:
    """
    touch ${part.baseName}.tsv
    """
}

process JOIN_WINDOWS {
    tag "${job.sample} ${job.id}"
    errorStrategy { carryOn(task, job, 'consensus') }
    publishDir path: { "${params.outdir}/consensus/${job.sample}/${job.id}" }, mode: 'copy', overwrite: true

    input:
    tuple val(job), val(min_depth), path(tables, stageAs: 'staged/windows/*'), path(reference, stageAs: 'staged/reference/*')

    output:
    tuple val(job), path('consensus.fasta'), path('{plain_consensus.fasta,plain_strand_sites.tsv,consensus.fasta.companions.json}'), emit: fasta
    path 'consensus_gaps.tsv'

    script:
    """
    poremark-consensus-step join ${tables} --reference ${reference} --min-depth ${min_depth} -o .
    """

    stub:
    """
    touch consensus.fasta consensus_gaps.tsv plain_consensus.fasta plain_strand_sites.tsv consensus.fasta.companions.json
    """
}

process DEPTH_CURVE {
    tag "${job.sample} ${job.id}"
    label 'aligner'
    errorStrategy { carryOn(task, job, 'depth curve') }
    publishDir path: { "${params.outdir}/consensus/${job.sample}/${job.id}" }, mode: 'copy', overwrite: true

    input:
    tuple val(job), val(options), path(part), path(reference, stageAs: 'staged/reference/*'), path(mask, stageAs: 'staged/mask/*')

    output:
    path 'depth'

    script:
    """
    poremark-consensus-step depth ${part} --reference ${reference} --threads ${task.cpus} \\
        ${flags(options + [sample: job.sample_name, basecaller: job.name, mask: mask])} -o depth
    """

    stub:
    """
    mkdir depth && touch depth/summary.json
    """
}

process WICK_REPEAT {
    tag "${job.sample} ${job.id} ${number}"
    label 'tools'
    label 'aligner'
    errorStrategy { carryOn(task, job, 'consensus') }

    input:
    tuple val(job), val(number), val(seed), path(calls, stageAs: 'staged/calls/*'), path(reference, stageAs: 'staged/reference/*'), path(manifest, stageAs: 'staged/manifest/*')

    output:
    tuple val(job), path("repeat_${number}.fasta")

    script:
    """
    poremark-wick-consensus repeat ${calls} --reference ${reference} --manifest ${manifest} --number ${number} --seed ${seed} \\
        --threads ${task.cpus} -o repeat_${number}.fasta
    """

    stub:
    """
    touch repeat_${number}.fasta
    """
}

process WICK_FINAL {
    tag "${job.sample} ${job.id}"
    label 'tools'
    label 'aligner'
    errorStrategy { carryOn(task, job, 'consensus') }
    publishDir path: { "${params.outdir}/consensus/${job.sample}/${job.id}" }, mode: 'copy', overwrite: true

    input:
    tuple val(job), val(seed), path(repeats), path(reference, stageAs: 'staged/reference/*')

    output:
    tuple val(job), path('consensus.fasta')

    script:
    """
    poremark-wick-consensus final ${repeats} --reference ${reference} --seed ${seed} --threads ${task.cpus} -o consensus.fasta
    """

    stub:
    """
    touch consensus.fasta
    """
}

// A job with a failed part or repeat is dropped whole, never joined in part.
workflow CONSENSUS {
    take:
    plan
    calls

    main:
    sets = calls.combine(plan).map { set, p -> [set.job, set, p.settings] }.branch { _job, _set, settings ->
        windows: settings.consensus == 'windows'
        wick: settings.consensus == 'wick'
    }
    depths = { settings -> [min_depth: settings.consensus_min_depth, max_depth: settings.consensus_max_depth] }

    CUT_READS(sets.windows.map { job, set, settings -> [job, depths.call(settings) + [part_size: settings.consensus_part_size], set.files, set.sample.reference, set.sample.manifest] })
    cut = CUT_READS.out.map { job, parts -> [job, [parts].flatten().sort()] }.join(sets.windows)
    BUILD_WINDOWS(cut.flatMap { job, parts, _set, settings -> parts.collect { part -> [job, parts.size(), depths.call(settings), part] } })
    JOIN_WINDOWS(
        BUILD_WINDOWS.out
            .groupTuple(by: [0, 1])
            .filter { _job, parts, tables -> tables.size() == parts }
            .join(sets.windows)
            .map { job, _parts, tables, set, settings -> [job, settings.consensus_min_depth, tables.toSorted { table -> table.name }, set.sample.reference] }
    )
    DEPTH_CURVE(
        cut.filter { _job, _parts, _set, settings -> settings.depth_replicates }.map { job, parts, set, settings ->
            // The first well-covered part, which is the same one for every basecaller.
            def chosen = parts.find { part -> 2 * part.size() >= parts*.size().max() }
            [job, [replicates: settings.depth_replicates, seed: settings.seed], chosen, set.sample.reference, set.sample.mask]
        }
    )

    WICK_REPEAT(
        sets.wick.flatMap { job, set, settings ->
            (0..<settings.wick_repeats).collect { number -> [job, number, settings.seed, set.files, set.sample.reference, set.sample.manifest] }
        }
    )
    WICK_FINAL(
        WICK_REPEAT.out
            .groupTuple()
            .join(sets.wick)
            .filter { _job, repeats, _set, settings -> repeats.size() == settings.wick_repeats }
            .map { job, repeats, set, settings -> [job, settings.seed, repeats.toSorted { repeat -> repeat.name }, set.sample.reference] }
    )

    // [job, stage, FASTA, companions]: the plain consensus, the strand sites and their list, which Wick's protocol lacks.
    with_companions = JOIN_WINDOWS.out.fasta.mix(WICK_FINAL.out.map { job, fasta -> [job, fasta, []] }).map { job, fasta, companions -> [job, 'consensus', fasta, companions] }
    assemblies = with_companions.map { job, stage, fasta, _companions -> [job, stage, fasta] }
    results = DEPTH_CURVE.out

    emit:
    assemblies
    with_companions
    results
}
