include { basecallerMeta; withSampleFiles } from '../functions/channels'
include { pathAt } from '../functions/inputs'
include { FIND_ERRORS } from './find_errors'
include { SCORE_GIVEN } from './score_given'

// Scores the assemblies that this run built, and the user's own.
workflow SCORE_ASSEMBLIES {
    take:
    plan
    samples // from SELECT
    references // from TRUTH, for the samples that have no reads
    assemblies // from CONSENSUS and POLISH

    main:
    FIND_ERRORS(withSampleFiles(assemblies, samples, ['reference', 'consensus_regions', 'mask']), plan.map { p -> p.options.score_assembly })

    without_reads = references.combine(plan).filter { meta, _found, p -> !p.samples.find { sample -> sample.id == meta.sample }.has_reads }
    SCORE_GIVEN(
        samples.combine(plan).mix(without_reads).flatMap { meta, found, p ->
            p.assemblies.findAll { given -> given.sample == meta.sample && !found.untested?.containsKey(given.name) }.collect { given ->
                def regions = given.tested_only ? found.tested : []
                [meta + basecallerMeta(given) + [stage: given.label], pathAt(given.path), found.reference, regions, found.mask, "${p.options.score_assembly} ${given.options}".toString()]
            }
        }
    )
    results = FIND_ERRORS.out.mix(SCORE_GIVEN.out)

    emit:
    results // [meta, folder]
}
