include { flags } from '../functions/shell'

process PLAN_TRAINING {
    input:
    tuple path(training), path(selections, stageAs: 'staged/selection*/*')

    output:
    tuple path('training/jobs.json'), path('training/shared.tsv')

    script:
    """
    poremark-plan-training ${training} ${flags(selection: selections)} -o training
    """

    stub:
    """
    poremark-plan-training ${training} ${flags(selection: selections)} -o training
    """
}
