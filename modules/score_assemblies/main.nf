include { withSampleFiles } from '../functions/channels'
include { FIND_ERRORS } from './find_errors'

workflow SCORE_ASSEMBLIES {
    take:
    plan
    samples // from SELECT
    assemblies // from CONSENSUS and POLISH

    main:
    FIND_ERRORS(withSampleFiles(assemblies, samples, ['reference', 'consensus_regions', 'mask']), plan.map { p -> p.options.score_assembly })
    results = FIND_ERRORS.out

    emit:
    results // [meta, folder]
}
