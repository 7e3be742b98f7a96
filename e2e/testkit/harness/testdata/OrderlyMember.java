// In this package, to see whether a CommitProcessor has been stopped.
package org.apache.zookeeper.server.quorum;

import java.io.IOException;
import javax.security.sasl.SaslException;
import org.apache.zookeeper.server.ZKDatabase;

/**
 * Starts Apache ZooKeeper, 3.6 or later, with one wait added that settles a race within it.
 *
 * <p>When a role ends, ZooKeeper tells its commit thread to stop, and at once applies the rest of the log to the tree.
 * On a busy machine that thread may still be applying a transaction too. The member then reports a digest mismatch,
 * keeps a wrong tree, or exits. Here the thread ends first, as it nearly always does by itself. So every run is one
 * that ZooKeeper could have without this class.
 */
public class OrderlyMember extends QuorumPeerMain {
    public static void main(String[] args) {
        try {
            new OrderlyMember().initializeAndRun(args);
        } catch (Exception failure) {
            failure.printStackTrace();
            System.exit(1);
        }
        System.exit(0);
    }

    @Override
    protected QuorumPeer getQuorumPeer() throws SaslException {
        return new QuorumPeer() {
            @Override
            public void setZKDatabase(ZKDatabase stillEmpty) {
                super.setZKDatabase(new ZKDatabase(getTxnFactory()) {
                    @Override
                    public long fastForwardDataBase() throws IOException {
                        awaitCommitThread();
                        return super.fastForwardDataBase();
                    }
                });
            }
        };
    }

    private static void awaitCommitThread() throws IOException {
        for (Thread thread : Thread.getAllStackTraces().keySet()) {
            // ZooKeeper 3.6 never stops the thread of a role that ended in the middle of a catch-up.
            if (thread instanceof CommitProcessor && ((CommitProcessor) thread).stopped) {
                try {
                    thread.join();
                } catch (InterruptedException interruption) {
                    throw new IOException(interruption);
                }
            }
        }
    }
}
