include { flags; quote } from '../functions/shell'

process DRAW_SIGNAL {
    tag "${meta.sample} ${meta.part}"
    label 'threaded'

    input:
    tuple val(meta), val(request), path(signal, stageAs: 'staged/signal*/*'), path(barcodes, stageAs: 'staged/table*/*'), path(region_reads, stageAs: 'staged/regions*/*')

    output:
    tuple val(meta), path('shards'), emit: shards
    tuple val(meta), path("${meta.part}"), optional: true, emit: counts

    script:
    """
    echo ${quote(groovy.json.JsonOutput.toJson(request))} > request.json
    poremark-draw signal staged --request request.json ${flags(barcodes: barcodes, region_reads: region_reads)} --threads ${task.cpus} -o shards
    ${barcodes ? "mv shards/${meta.part} ." : ''}
    """

    stub:
    def names = (0..<request.quotas.size()).collect { number -> "${meta.part}_${number}".toString() }
    def listing = [request.quotas, names].transpose().collect { quota, name -> [barcode: quota.barcode, shards: [name], record: 'drawn.json'] }
    """
    mkdir shards && cd shards
    for name in ${names.join(' ')}; do touch \$name.{pod5,tsv}; done
    echo '{}' > drawn.json
    echo ${quote(groovy.json.JsonOutput.toJson(listing))} > shards.json
    """
}
