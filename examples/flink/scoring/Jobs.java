package scoring;

/** Sends two jobs to one session cluster. Nothing here knows of jvmpulse. */
public final class Jobs {
    private Jobs() {}

    public static void main(String[] args) throws Exception {
        ScoringJob.submit();
        ArchivingJob.submit();
    }
}
