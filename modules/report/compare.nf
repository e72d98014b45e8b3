process COMPARE {
    label 'threaded'

    input:
    tuple path('run.json'), path(results, stageAs: 'staged/result*/*')

    output:
    path 'summary.json', emit: summary
    path '{report.html,summary.tsv,poremark_mqc.tsv,tables}'
    path 'models/*/model_card.md', optional: true

    script:
    """
    poremark-report staged --run run.json ${task.ext.args ?: ''} --threads ${task.cpus} --tables . -o report.html
    """

    stub:
    """
    touch report.html summary.{tsv,json}
    """
}
