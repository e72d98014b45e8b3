include { withSampleFiles } from '../functions/channels'
include { SCORE } from './score'

workflow SCORE_READS {
    take:
    plan
    samples // from SELECT
    calls // from CALL

    main:
    with_options = calls.combine(plan).map { meta, reads, speeds, p ->
        def given = p.calls.find { set -> set.sample == meta.sample && set.id == meta.basecaller }
        [meta, reads, speeds, "${p.options.score_reads} ${given?.options ?: ''}".toString()]
    }
    SCORE(withSampleFiles(with_options, samples, ['reference', 'manifest', 'mask']))
    results = SCORE.out

    emit:
    results // [meta, a folder of scores, and one more for any duplex calls]
}
