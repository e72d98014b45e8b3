def helpText(schema) {
    def usage = [
        'nextflow run . --input samples.csv --basecallers basecallers.csv [--calls calls.csv] [--train] --outdir results',
        'nextflow run . --signal pod5/ --reference genome.fasta --models a,b',
        "nextflow run . --reads 'calls/*.bam' --reference genome.fasta",
        'nextflow run . -profile test',
    ]
    def sections = new groovy.json.JsonSlurper().parseText(schema.text)['$defs'].values().collect { group ->
        def lines = group['properties'].collect { name, entry ->
            def notes = [entry['enum']?.join(' | '), entry['default'] ? "default: ${entry['default']}" : null].findAll()
            "  --${name.padRight(23)} ${entry.description}" + (notes ? " [${notes.join('; ')}]" : '')
        }
        ([group.title] + lines).join('\n')
    }
    return ([usage.join('\n')] + sections).join('\n\n')
}
