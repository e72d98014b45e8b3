#!/usr/bin/env nextflow

// Each stage is a folder of modules/, whose main.nf states the shapes of its channels.
// modules/functions/channels.nf explains `meta`, the map that travels with every item.

include { PLAN } from './modules/plan'
include { ESTIMATE } from './modules/estimate'
include { TRUTH } from './modules/truth'
include { FIRST_TRUTH; LAST_TRUTH; RESETTLE; RESETTLE as RESETTLE_AGAIN } from './modules/truth/from_calls'
include { MODELS } from './modules/models'
include { GIVEN } from './modules/given'
include { STATED_BARCODES; DRAW; DRAW_CALLS } from './modules/draw'
include { SEARCH_ENDS; SEARCH_ENDS as SEARCH_MORE_ENDS; FIRST_PASS; CALL; RECALL; RECALL as RECALL_AGAIN } from './modules/call'
include { DEMULTIPLEX } from './modules/demultiplex'
include { SELECT } from './modules/select'
include { TRAIN; RETRAIN; RETRAIN as RETRAIN_AGAIN; LAST_ROUND; asBasecallers } from './modules/train'
include { SCORE_READS } from './modules/score_reads'
include { CONSENSUS } from './modules/consensus'
include { POLISH } from './modules/polish'
include { SCORE_ASSEMBLIES } from './modules/score_assemblies'
include { REPORT } from './modules/report'

workflow {
    PLAN(args)
    plan = PLAN.out.plan
    draws = ESTIMATE(PLAN.out.checked, PLAN.out.signal)

    TRUTH(plan)
    MODELS(plan)
    GIVEN(plan)
    STATED_BARCODES(plan, draws)
    SEARCH_ENDS(plan, STATED_BARCODES.out.jobs, MODELS.out.basecallers)
    SEARCH_MORE_ENDS(plan, SEARCH_ENDS.out.jobs, MODELS.out.basecallers)
    DRAW(plan, draws, SEARCH_MORE_ENDS.out.jobs, GIVEN.out.calls)
    FIRST_PASS(plan, DRAW.out.sources, MODELS.out.basecallers)
    DEMULTIPLEX(plan, FIRST_PASS.out.sources, DRAW.out.records, GIVEN.out.calls)
    DRAW_CALLS(DEMULTIPLEX.out.samples, draws, DRAW.out.regions)
    FIRST_TRUTH(plan, DRAW_CALLS.out.samples, TRUTH.out.references)
    SELECT(plan, draws, DRAW_CALLS.out.samples, FIRST_TRUTH.out.truths)

    TRAIN(plan, SELECT.out.samples, MODELS.out.basecallers)
    trained = TRAIN.out.trained
    // Nextflow has no loops, so the rounds are written out. Other runs are spared their processes.
    if ("${params.train_rounds ?: 1}" != '1') {
        RETRAIN(RESETTLE(plan, RECALL(TRAIN.out.next_round)), TRAIN.out.common)
        RETRAIN_AGAIN(RESETTLE_AGAIN(plan, RECALL_AGAIN(RETRAIN.out.next_round)), TRAIN.out.common)
        trained = LAST_ROUND(trained.mix(RETRAIN.out.trained, RETRAIN_AGAIN.out.trained))
    }

    CALL(plan, SELECT.out.samples, MODELS.out.basecallers.mix(asBasecallers(trained, TRAIN.out.common)))
    calls = CALL.out.calls
    LAST_TRUTH(plan, SELECT.out.samples, calls)
    samples = LAST_TRUTH.out.samples

    SCORE_READS(plan, samples, calls)
    CONSENSUS(plan, samples, calls)
    POLISH(plan, samples, calls, CONSENSUS.out.assemblies)
    SCORE_ASSEMBLIES(plan, samples, TRUTH.out.references, CONSENSUS.out.assemblies.mix(POLISH.out.assemblies))

    REPORT(
        plan,
        SCORE_READS.out.results.mix(SCORE_ASSEMBLIES.out.results),
        TRUTH.out.results.mix(FIRST_TRUTH.out.results, LAST_TRUTH.out.results, DRAW.out.results, DEMULTIPLEX.out.results, SELECT.out.results, trained, CONSENSUS.out.results, POLISH.out.results),
        SELECT.out.refusals.mix(TRAIN.out.refusals),
    )
}
