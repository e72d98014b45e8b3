include { gatherParts; withSampleFiles } from '../functions/channels'
include { BUILD_WINDOWS } from './build_windows'
include { CUT_READS } from './cut_reads'
include { DEPTH_CURVE } from './depth_curve'
include { JOIN_WINDOWS } from './join_windows'
include { WICK_FINAL } from './wick_final'
include { WICK_REPEAT } from './wick_repeat'

// Builds each basecaller's consensus, window by window or by Wick's protocol.
workflow CONSENSUS {
    take:
    plan
    samples // from SELECT
    calls // from CALL

    main:
    sets = calls.combine(plan).branch { meta, reads, _speeds, p ->
        windows: p.settings.consensus == 'windows'
        return [meta, reads]
        wick: p.settings.consensus == 'wick'
        return [meta, reads, p.settings.wick_repeats]
    }

    CUT_READS(withSampleFiles(sets.windows, samples, ['reference', 'consensus_manifest']), plan.map { p -> p.options.cut_reads })
    BUILD_WINDOWS(
        CUT_READS.out.flatMap { meta, parts -> parts.collect { part -> [meta + [part: part.baseName, parts: parts.size()], part] } },
        plan.map { p -> p.options.build_windows },
    )
    JOIN_WINDOWS(withSampleFiles(gatherParts(BUILD_WINDOWS.out), samples, ['reference']), plan.map { p -> p.options.join_windows })
    one_part = CUT_READS.out.combine(plan).filter { _meta, _parts, p -> p.settings.depth_replicates }.map { meta, parts, _p -> [meta, firstWellCovered(parts)] }
    DEPTH_CURVE(withSampleFiles(one_part, samples, ['reference', 'mask']), plan.map { p -> p.options.depth_curve })

    repeats = sets.wick.flatMap { meta, reads, count -> (0..<count).collect { number -> [meta + [part: number.toString(), parts: count], reads] } }
    WICK_REPEAT(withSampleFiles(repeats, samples, ['reference', 'consensus_manifest']), plan.map { p -> p.options.wick })
    WICK_FINAL(withSampleFiles(gatherParts(WICK_REPEAT.out), samples, ['reference']), plan.map { p -> p.options.wick })

    assemblies = JOIN_WINDOWS.out.assembly
        .mix(WICK_FINAL.out.map { meta, fasta -> [meta, fasta, []] })
        .map { meta, fasta, companions -> [meta + [stage: 'consensus'], fasta, companions] }
    results = DEPTH_CURVE.out

    emit:
    assemblies // [meta, FASTA, the files that go with it: the plain consensus, the strand sites and their list, or none]
    results // [meta, folder]
}

// It is the same one for every basecaller.
def firstWellCovered(parts) {
    return parts.toSorted { part -> part.name }.find { part -> 2 * part.size() >= parts*.size().max() }
}
