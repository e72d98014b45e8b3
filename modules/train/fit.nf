include { retryOrSkip } from '../functions/failures'
include { flags; quote } from '../functions/shell'

// What a task needs to reach an object store, beside the machine's own credentials or the token that Nextflow gives it.
def storageSettings(address) {
    def config = workflow.session.config
    def endpoint = config.aws?.client?.endpoint
    def settings = [
        s3: [AWS_REGION: config.aws?.region, AWS_ENDPOINT: endpoint, AWS_ALLOW_HTTP: endpoint?.startsWith('http:')],
        az: [AZURE_STORAGE_ACCOUNT_NAME: config.azure?.storage?.accountName],
    ][address.takeBefore('://')] ?: [:]
    def exports = settings.findAll { _name, value -> value }.collect { name, value -> "export ${name}=${quote(value)}" }
    return (exports + (address.startsWith('az:') ? ['[[ -z ${AZ_SAS:-} ]] || export AZURE_STORAGE_SAS_KEY=$AZ_SAS'] : [])).join('; ')
}

process FIT {
    tag "${meta.basecaller}"
    label 'engine'
    label 'trainer'
    ext mount: { checkpoints.startsWith('/') ? checkpoints : null }
    errorStrategy { retryOrSkip(task, meta, 'training') }

    input:
    tuple val(meta), val(options), path(chunks, stageAs: 'staged/chunks*/*'), path(earlier_round, stageAs: 'staged/earlier/*')
    tuple val(parent_name), path(parent, stageAs: 'staged/model/*')
    val checkpoints

    output:
    tuple val(meta), path("${meta.basecaller}/*")

    script:
    def kept_in = checkpoints.startsWith('/') ? checkpoints : "${checkpoints}/${meta.basecaller}"
    """
    ${storageSettings(checkpoints)}
    poremark-train ${chunks} ${flags(from: parent ?: parent_name ?: null, earlier_round: earlier_round, checkpoint_folder: kept_in, device: task.ext.device)} \\
        ${options} --threads ${task.cpus} ${task.ext.args ?: ''} -o ${meta.basecaller}
    """

    stub:
    """
    mkdir -p ${meta.basecaller}/model && touch ${meta.basecaller}/model/config.toml
    echo '{"exported": true}' > ${meta.basecaller}/summary.json
    """
}
