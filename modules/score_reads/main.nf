include { withSampleFiles } from '../functions/channels'
include { SCORE } from './score'

workflow SCORE_READS {
    take:
    plan
    samples // from SELECT
    calls // from CALL

    main:
    SCORE(withSampleFiles(calls, samples, ['reference', 'manifest', 'mask']).combine(plan).map { item -> item.init() + [item.last().options.score_reads] })
    results = SCORE.out

    emit:
    results // [meta, a folder of scores, and one more for any duplex calls]
}
