include { flags; quote } from '../functions/shell'

process DRAW_ENDS {
    tag "${meta.sample} ${meta.stage}"
    label 'threaded'

    input:
    tuple val(meta), val(request), path(signal, stageAs: 'staged/signal*/*'), path(barcodes, stageAs: 'staged/table*/*')

    output:
    tuple val(meta), path('ends')

    script:
    """
    echo ${quote(groovy.json.JsonOutput.toJson(request))} > request.json
    poremark-draw ends staged --request request.json ${flags(barcodes: barcodes)} --threads ${task.cpus} -o ends
    """

    stub:
    """
    mkdir ends && touch ends/ends.{pod5,tsv}
    echo '{"shards": ["ends"], "more_reads": true}' > ends/shards.json
    """
}
