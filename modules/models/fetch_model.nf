include { retryOrSkip } from '../functions/failures'
include { flags } from '../functions/shell'

process FETCH_MODEL {
    tag "${name}"
    errorStrategy { retryOrSkip(task, meta, 'downloading the model') }
    storeDir { cache }

    input:
    tuple val(meta), val(name), val(cache), val(site)

    output:
    tuple val(name), path("${name}")

    script:
    """
    poremark-fetch-model ${name} --cache . ${flags(site: site)}
    """
}
