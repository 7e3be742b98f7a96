import java.util.Properties;
import java.io.FileReader;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.KeeperException;
import org.apache.zookeeper.ZooDefs;
import org.apache.zookeeper.ZooKeeper;
import org.apache.zookeeper.client.ZKClientConfig;

/** Connects once for each file of properties, and prints who owns the node that it then creates. */
public class Clients {
    public static void main(String[] files) throws Exception {
        for (String file : files) {
            Properties properties = new Properties();
            properties.load(new FileReader(file));
            ZKClientConfig config = new ZKClientConfig();
            properties.forEach((key, value) -> config.setProperty((String) key, (String) value));
            String name = properties.getProperty("name");
            ZooKeeper zk = new ZooKeeper(properties.getProperty("server"), 60_000, event -> {}, config);
            try {
                byte[] data = new byte[900_000];
                String path = zk.create("/n-", data, ZooDefs.Ids.CREATOR_ALL_ACL, CreateMode.EPHEMERAL_SEQUENTIAL);
                int size = zk.getData(path, false, null).length;
                var owner = zk.getACL(path, null).get(0).getId();
                System.out.println(name + " wrote " + size + " as " + owner.getScheme() + ":" + owner.getId());
            } catch (KeeperException e) {
                System.out.println(name + " got " + e.code());
            }
        }
        Runtime.getRuntime().halt(0);
    }
}
