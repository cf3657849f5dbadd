package orders;

import java.math.BigDecimal;
import java.util.List;
import java.util.Map;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.boot.web.context.WebServerInitializedEvent;
import org.springframework.context.event.EventListener;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

/** A Spring Boot service with a database, for tests/bench/fleet to record. */
@SpringBootApplication
@RestController
public class Orders {
    public record Order(int customer, String item, BigDecimal price) {}

    private final JdbcTemplate database;

    public Orders(JdbcTemplate database) {
        this.database = database;
        database.execute("CREATE TABLE orders (customer INT, item VARCHAR, price DECIMAL(9, 2))");
    }

    public static void main(String[] args) {
        SpringApplication.run(Orders.class, args);
    }

    @EventListener
    public void announce(WebServerInitializedEvent event) {
        System.out.println(event.getWebServer().getPort());
    }

    @PostMapping("/orders")
    @Transactional
    public Order place(@RequestBody Order order) {
        database.update(
            "INSERT INTO orders VALUES (?, ?, ?)", order.customer(), order.item(), order.price());
        return order;
    }

    @GetMapping("/customers/{customer}")
    public List<Map<String, Object>> spending(@PathVariable("customer") int customer) {
        return database.queryForList(
            "SELECT item, SUM(price) FROM orders WHERE customer = ? GROUP BY item", customer);
    }
}
