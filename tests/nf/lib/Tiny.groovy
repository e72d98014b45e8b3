/** A tiny simulated sample whose truth is known, made once for all the tests, and ways to read results. */
class Tiny {
    private static File made

    /** genome.fasta, reads.pod5, the true sequences in truth.bam, and what the early stages make of them. */
    static synchronized File getFolder() {
        if (!made) {
            def scratch = File.createTempDir('poremark', '')
            addShutdownHook { scratch.deleteDir() }
            run(scratch, 'poremark-simulate -o data --genome-length 5000 --depth 15 --read-length 1000 --modify dam --modify dcm --barcode 1')
            made = new File(scratch, 'data')
            run(made, 'poremark-ingest reads.pod5 --prefix shard -o shards')
            run(made, 'poremark-select --reference genome.fasta --index shards/shard_0000.tsv --sample one -o selection')
            run(made, 'poremark-score-reads truth.bam --reference genome.fasta --sample one --basecaller perfect -o scores')
            new File(made, 'samples.csv').text = 'sample,reference,signal,kit,barcode\none,genome.fasta,reads.pod5,SQK-NBD114-24,1\n'
            def bases = genome
            def changed = bases[2500] == 'A' ? 'C' : 'A'
            new File(made, 'draft.fasta').text = ">chromosome\n${bases[0..<2500]}${changed}${bases[2501..-1]}\n"
        }
        return made
    }

    static String getGenome() {
        return sequences("${folder}/genome.fasta")[0]
    }

    static List<String> getReadIds() {
        return table("${folder}/truth.tsv")*.read_id.sort()
    }

    // From here to `draft`, the text is Nextflow code for a test's inputs.

    static final String STARTER = "[id: 'starter', name: 'starter', tool: 'poremark', model: 'starter', args: []]"
    private static final String CALLED = "sample: 'one', sample_name: 'one', basecaller: 'perfect', basecaller_name: 'perfect'"

    static String file(String name) {
        return "file('${folder}/${name}')"
    }

    static String batch(boolean called = false) {
        def calls = called ? file('truth.bam') : ''
        return "[name: 'shard_0000', signal: [${file('shards/shard_0000.pod5')}], index: [${file('shards/shard_0000.tsv')}], calls: [${calls}], whole: true]"
    }

    /** As SELECT emits them. */
    static String samples() {
        def manifest = file('selection/manifest.tsv')
        def tested = file('selection/tested.bed')
        return """channel.of([[sample: 'one', sample_name: 'one'], [
            reference: ${file('genome.fasta')}, mask: [], selection: ${file('selection')}, test: [], untested: [:],
            manifest: ${manifest}, consensus_manifest: ${manifest}, tested: ${tested}, consensus_regions: ${tested},
        ]])"""
    }

    /** Perfect calls, as CALL emits them. */
    static String calls() {
        return "channel.of([[${CALLED}], [${file('truth.bam')}], []])"
    }

    /** The genome with one wrong base, as CONSENSUS emits it. */
    static String draft() {
        return "channel.of([[${CALLED}, stage: 'consensus'], ${file('draft.fasta')}, []])"
    }

    static List<Map<String, String>> table(path) {
        def rows = new File(path.toString()).readLines()*.split('\t', -1)*.toList()
        return rows.tail().collect { row -> [rows.head(), row].transpose().collectEntries() }
    }

    static List<String> sequences(path) {
        return new File(path.toString()).text.split('>').findAll().collect { record -> record.readLines().tail().join() }
    }

    private static void run(File directory, String command) {
        def process = new ProcessBuilder(command.split(' ')).directory(directory).redirectErrorStream(true).start()
        def printed = process.inputStream.text
        assert process.waitFor() == 0: printed
    }
}
